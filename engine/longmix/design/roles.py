"""The part that each column plays in a model, as far as the spec alone can tell."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from longmix.errors import InputError, listing
from longmix.formula.model import Formula, Grouping, parse_formula
from longmix.schemas.spec import FITTED, Spec

# Correlations that depend on how far apart two visits are, or on which lie between them.
ORDERED_CORRELATIONS = frozenset({"ar1", "toeplitz", "antedependence"})


@dataclass(frozen=True)
class Roles:
    spec: Spec
    """With `subject` filled in."""
    formula: Formula
    needs_time: bool
    """Whether the likelihood depends on `time`. If not, a row without one still counts."""
    needs_visit: bool
    """Whether a subject has one row at each visit."""
    delayed: bool
    """Whether the exposure acts through a delay."""
    variance_column: str | None
    per_level: bool
    """Whether the variance column is categorical."""

    @property
    def exposure(self) -> str | None:
        return self.spec.exposure_response.exposure if self.spec.exposure_response else None

    @property
    def indexed_by_visit(self) -> bool:
        """Whether R needs to know which visit a row is. Under compound symmetry it is enough that they differ."""
        return self.needs_visit and self.spec.residual.correlation != "compound_symmetry"

    @cached_property
    def measured_columns(self) -> tuple[str, ...]:
        """The columns that a measured row must have, apart from its subject and groups."""
        spec, formula = self.spec, self.formula
        time, visit = spec.time if self.needs_time else None, spec.visit if self.needs_visit else None
        others = filter(None, (time, visit, self.variance_column, self.exposure))
        return tuple(dict.fromkeys((*formula.response_columns, *formula.covariate_columns, *others)))

    @cached_property
    def mentions(self) -> tuple[tuple[str, str], ...]:
        """Each column that the spec names outside the formula, with the field that names it."""
        return tuple((column, field) for column, field in self._mentions() if isinstance(column, str))

    def _mentions(self) -> Iterator[tuple[object, str]]:
        spec = self.spec
        yield from ((spec.subject, "subject"), (spec.time, "time"), (spec.visit, "visit"))
        yield from ((self.variance_column, "residual.variance.of"), (spec.dates.baseline, "dates.baseline"))
        yield self.exposure, "exposure_response.exposure"
        if spec.censoring:
            yield spec.censoring.lower_limit, "censoring.lower_limit"
            yield spec.censoring.upper_limit, "censoring.upper_limit"
        yield from ((column, "factors") for column in spec.factors)
        yield from ((column, "where") for column in spec.where)

    @cached_property
    def columns(self) -> tuple[str, ...]:
        in_formula = [name.column for name in self.formula.names]
        return tuple(dict.fromkeys(in_formula + [column for column, _ in self.mentions]))


def resolve_roles(spec: Spec) -> Roles:
    """Parse the formula, infer the subject, and refuse a spec that lacks a subject, time or visit that it needs."""
    formula = parse_formula(spec.formula)
    if spec.subject is None and formula.groupings:
        spec = spec.model_copy(update={"subject": _inferred_subject(formula.groupings)})
    correlation, variance, curve = spec.residual.correlation, spec.residual.variance, spec.exposure_response
    delayed = curve is not None and curve.delay != "none"
    structure = f"The '{correlation}' correlation"
    by_time = structure if correlation == "car1" else "lag()" if formula.has_lag else "A delay" if delayed else None
    by_visit = correlation not in ("independent", "car1") and (correlation != "compound_symmetry" or bool(spec.visit))
    if spec.subject is None and (by_subject := by_time or _reason_for_subject(spec, formula)):
        raise InputError("missing_subject", f"{by_subject} needs participants. Set `subject` to their column.")
    if by_time and spec.time is None:
        raise InputError("missing_time", f"{by_time} needs times. Set `time` to the column of continuous time.")
    if by_visit and spec.visit is None:
        raise InputError("missing_visit", f"{structure} needs visits. Set `visit` to the column of scheduled visits.")
    per_level = variance is not None and variance.form == "per_level"
    variance_column = variance.of if variance and (per_level or variance.of != FITTED) else None
    return Roles(spec, formula, by_time is not None, by_visit, delayed, variance_column, per_level)


def _reason_for_subject(spec: Spec, formula: Formula) -> str | None:
    if spec.residual.correlation != "independent":
        return f"The '{spec.residual.correlation}' correlation"
    if spec.method in ("gee", "fixed_effects"):
        return f"The method '{spec.method}'"
    if spec.exposure_response and spec.exposure_response.random:
        return "A random curve parameter"
    return formula.subject_calls[0].text if formula.subject_calls else None


def innermost_column(grouping: Grouping, groupings: tuple[Grouping, ...]) -> str:
    """In site:id beside a term for site, id, whichever way round it is written."""
    outer = {column for other in groupings if set(other) < set(grouping) for column in other}
    return next((column for column in reversed(grouping) if column not in outer), grouping[-1])


def _inferred_subject(groupings: tuple[Grouping, ...]) -> str:
    finest = max(groupings, key=len)
    if all(set(grouping) <= set(finest) for grouping in groupings):
        return innermost_column(finest, groupings)
    names = listing(":".join(grouping) for grouping in groupings)
    raise InputError("missing_subject", f"The formula groups by {names}. Set `subject` to the participant column.")
