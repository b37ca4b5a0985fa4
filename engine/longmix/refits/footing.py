"""Putting models' likelihoods on one footing: the same measurements, in the same units, by the same criterion."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from longmix.arrays import Floats, Integers
from longmix.design.learn import Prepared
from longmix.design.record import Design
from longmix.design.response import Transformation, response_transformation
from longmix.errors import InputError
from longmix.estimation.working import triangle
from longmix.families.catalogue import FAMILIES
from longmix.fitted.record import Fitted
from longmix.fitted.state import FittedState
from longmix.kinds import fit_prepared
from longmix.refits.spans import spans

# Values that agree to this share of the largest are one measurement, transformed and taken back.
SAME_VALUE = 1e-10


@dataclass(frozen=True)
class Candidate:
    """A model in a comparison. Its arrays are put in the dataset's order, which is the same for all candidates."""

    name: str
    state: FittedState[Any]
    design: Design
    refitted: bool = False
    log_jacobian: float = 0.0
    coding: float = 0.0
    """What its restricted log-likelihood gains when X is coded as in the first model."""

    @cached_property
    def order(self) -> Integers:
        return np.argsort(self.design.rows)

    @cached_property
    def response(self) -> Floats:
        assert self.design.response is not None
        return np.asarray(self.design.response[self.order])

    @property
    def censoring(self) -> Integers:
        return np.zeros(self.design.n_rows) if self.design.censoring is None else self.design.censoring[self.order]

    @property
    def fixed(self) -> Floats:
        return np.asarray(self.design.fixed[self.order])

    @property
    def offset(self) -> Floats:
        return np.zeros(self.design.n_rows) if self.design.offset is None else self.design.offset[self.order]

    @property
    def n_parameters(self) -> int:
        assert self.state.summary.n_parameters is not None
        return self.state.summary.n_parameters

    @property
    def log_likelihood(self) -> float | None:
        """None unless it is a maximum."""
        summary = self.state.summary
        if summary.log_likelihood is None or not summary.converged:
            return None
        return summary.log_likelihood + self.log_jacobian + self.coding

    def prepared(self) -> Prepared:
        """To refit for the likelihood and the estimates alone, which do not depend on `df` and `vcov`."""
        changes = {"method": self.state.summary.spec.method, "df": "satterthwaite", "vcov": None}
        return _with_spec(Prepared(self.state.encoding, self.design, {}, [], self.design.rows), changes)


def _with_spec(prepared: Prepared, changes: dict[str, Any]) -> Prepared:
    spec = prepared.encoding.spec.model_copy(update=changes)
    return replace(prepared, encoding=prepared.encoding.model_copy(update={"spec": spec}))


def _same_values(first: Floats, second: Floats) -> bool:
    return bool(np.allclose(first, second, rtol=SAME_VALUE, atol=SAME_VALUE * np.ptp(first)))


def same_response(first: Candidate, second: Candidate) -> bool:
    return _same_values(first.response, second.response) and np.array_equal(first.censoring, second.censoring)


def mean_within(small: Candidate, large: Candidate) -> bool:
    """Whether `large` can reproduce every Xβ + offset of `small`."""
    return spans(large.fixed, np.column_stack([small.fixed, small.offset - large.offset]))


def _candidate(fitted: Fitted, position: int) -> Candidate:
    summary, name = fitted.state.summary, f"Model {position + 1}"
    if summary.n_observations is None or summary.spec.method not in ("reml", "ml"):
        origin = "declared, not fitted" if summary.n_observations is None else f"fitted by '{summary.spec.method}'"
        advice = "Compare models fitted by 'reml' or 'ml', or test terms with `anova` and `contrasts`."
        raise InputError("not_applicable", f"{name} was {origin}, so it has no likelihood to compare. {advice}")
    return Candidate(name, fitted.state, fitted.rows.design)


def _refuse_other_rows(first: Candidate, other: Candidate) -> None:
    advice = "Fit both to the same rows: use the same `where`, and leave out rows that lack a value for either model."
    if first.design.n_rows != other.design.n_rows:
        problem = f"{first.name} has {first.design.n_rows} rows and {other.name.lower()} has {other.design.n_rows}"
        raise InputError("different_rows", f"{problem}, so they were fitted to different rows. {advice}")
    columns = first.state.encoding.subject_columns
    if columns and columns == other.state.encoding.subject_columns:
        ours, theirs = (np.array(own.design.subjects)[own.design.owner[own.order]] for own in (first, other))
        if (ours != theirs).any():
            problem = f"{first.name} and {other.name.lower()} were fitted to different rows, whose subjects differ"
            raise InputError("different_rows", f"{problem}. {advice}")
    if len({FAMILIES[own.state.summary.spec.family].discrete for own in (first, other)}) > 1:
        problem = f"One of {first.name.lower()} and {other.name.lower()} gives probabilities and the other densities"
        raise InputError("not_comparable", f"{problem}. Compare families for counts only with each other.")


def _transformation(candidate: Candidate) -> Transformation:
    transformation = response_transformation(candidate.state.encoding)
    if transformation is None or FAMILIES[candidate.state.summary.spec.family].discrete:
        problem = f"The models' responses differ, and {candidate.state.encoding.response_name} has no Jacobian"
        raise InputError("different_response", f"{problem}. Compare transformations of one measured column.")
    return transformation


def _with_jacobians(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Likelihoods of the measured values. A censored row gives a probability, which needs no Jacobian."""
    adjusted, measured = [], []
    for candidate in candidates:
        transformation, response, first = _transformation(candidate), candidate.response, candidates[0]
        values, side = transformation.inverse(response), candidate.censoring * np.sign(transformation.slope(response))
        measured.append((values, side))
        if not (_same_values(measured[0][0], values) and np.array_equal(measured[0][1], side)):
            problem = f"{first.name} and {candidate.name.lower()} were fitted to different rows or measurements"
            names = " and ".join(dict.fromkeys(own.state.encoding.response_name for own in (first, candidate)))
            advice = "Fit both to one column of the same dataset, with the same censoring."
            raise InputError("different_response", f"{problem}: the values or limits of {names} differ. {advice}")
        log_jacobian = transformation.log_jacobian(response[side == 0])
        if not np.isfinite(log_jacobian):
            problem = f"The Jacobian of {candidate.state.encoding.response_name} is infinite or zero at some values"
            raise InputError("not_comparable", f"{problem}, such as 0. Shift the response before transforming it.")
        adjusted.append(replace(candidate, log_jacobian=log_jacobian))
    return adjusted


def _log_volume(candidate: Candidate) -> float:
    """log |X'X| / 2, which the restricted log-likelihood subtracts."""
    return float(np.log(abs(triangle(candidate.design.fixed[:, candidate.state.coefficients.kept].T).diagonal())).sum())


def _by_maximum_likelihood(candidate: Candidate) -> Candidate:
    if candidate.state.summary.spec.method == "ml":
        return candidate
    return replace(candidate, state=fit_prepared(_with_spec(candidate.prepared(), {"method": "ml"})), refitted=True)


def on_common_footing(models: Sequence[Fitted]) -> list[Candidate]:
    """REML stays only if every model has it, with the same response and the same space of linear means."""
    first, *others = candidates = [_candidate(fitted, position) for position, fitted in enumerate(models)]
    for other in others:
        _refuse_other_rows(first, other)
    if not all(same_response(first, other) for other in others):
        return [_by_maximum_likelihood(candidate) for candidate in _with_jacobians(candidates)]
    specs = [candidate.state.summary.spec for candidate in candidates]
    restricted = all(spec.method == "reml" and spec.exposure_response is None for spec in specs)
    if restricted and all(mean_within(first, other) and mean_within(other, first) for other in others):
        return [first, *(replace(other, coding=_log_volume(other) - _log_volume(first)) for other in others)]
    return [_by_maximum_likelihood(candidate) for candidate in candidates]
