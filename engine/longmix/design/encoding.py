"""The encoding: all that is learnt from the data about how to build a design. Every model stores one."""

from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import Any, NamedTuple, TypeAlias

from pydantic import BaseModel, ConfigDict

from longmix.design.matrix import MAX_FIXED_COLUMNS, MAX_RANDOM_COLUMNS, MatrixPlan, TermColumns, plan_matrix
from longmix.design.roles import Roles, resolve_roles
from longmix.formula.model import Formula, Grouping, parse_formula
from longmix.formula.syntax import Expression, input_name, inputs_of
from longmix.schemas.spec import Spec

PLANS_KEPT = 64


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Covariate(_Stored):
    """What the fitted rows hold: levels, or a range and a mean, or both for a column that is used both ways."""

    levels: list[str] | None = None
    minimum: float | None = None
    maximum: float | None = None
    mean: float | None = None


class GroupLevels(_Stored):
    columns: Grouping
    levels: list[str]
    holds_subjects: bool = False
    """Whether each subject lies in one level, as in a site."""


@dataclass(frozen=True)
class Group:
    """A grouping other than the subject."""

    name: str
    """Such as `plate` or `site:plate`."""
    columns: Grouping
    levels: list[str]
    holds_subjects: bool
    plan: MatrixPlan

    @property
    def effect_names(self) -> tuple[str, ...]:
        return self.plan.names

    @property
    def blocks(self) -> tuple[tuple[int, ...], ...]:
        return self.plan.blocks

    @cached_property
    def index(self) -> dict[str, int]:
        return {level: position for position, level in enumerate(self.levels)}


class _Plans(NamedTuple):
    fixed: MatrixPlan
    random: MatrixPlan
    groups: tuple[Group, ...]


_Pairs: TypeAlias = tuple[tuple[str, tuple[Any, ...]], ...]


@lru_cache(PLANS_KEPT)
def _plan(formula: str, levels: _Pairs, constants: _Pairs, grouping: Grouping | None) -> MatrixPlan:
    """Of a grouping's Z or, for None, of X."""
    parsed = parse_formula(formula)
    if grouping is None:
        return plan_matrix([parsed.fixed], dict(levels), dict(constants), MAX_FIXED_COLUMNS)
    effects = [term.effects for term in parsed.random if term.grouping == grouping]
    return plan_matrix(effects, dict(levels), dict(constants), MAX_RANDOM_COLUMNS)


class Encoding(_Stored):
    spec: Spec
    """With `subject` filled in."""
    subject_columns: Grouping = ()
    """The columns that identify a subject: none, `subject`, or also the site where ids repeat across sites."""
    subject_grouping: Grouping = ()
    """The grouping in the formula that holds the subject's effects."""
    levels: dict[str, list[str]] = {}
    """For each categorical variable, as the formula spells it. The first is the reference."""
    constants: dict[str, list[float]] = {}
    """For each call that learns from the data: knots, centres, or the grand mean of `between`."""
    date_columns: tuple[str, ...] = ()
    """Read as elapsed time. Without a baseline, time zero is the subject's earliest date in the first of them."""
    response_levels: list[str] | None = None
    """The labels coded 0 and 1, for a binary response given as text."""
    response_is_monotone: bool = True
    """False if the fitted values lie on both sides of a turning point or a pole of the response's transformation."""
    visits: list[str] | None = None
    variance_levels: list[str] | None = None
    group_levels: tuple[GroupLevels, ...] = ()
    covariates: dict[str, Covariate] = {}
    """By column, and by call for within(), between() and lag(). A declared model knows levels but no ranges."""

    @cached_property
    def roles(self) -> Roles:
        return resolve_roles(self.spec)

    @cached_property
    def formula(self) -> Formula:
        return parse_formula(self.spec.formula)

    @cached_property
    def plans(self) -> _Plans:
        # A panel's biomarkers, and refits of one spec, nearly always have the same layout.
        levels, constants = (
            tuple((name, tuple(own)) for name, own in learnt.items()) for learnt in (self.levels, self.constants)
        )
        plan = partial(_plan, self.spec.formula, levels, constants)
        groups = (
            Group(":".join(group.columns), group.columns, group.levels, group.holds_subjects, plan(group.columns))
            for group in self.group_levels
        )
        return _Plans(plan(None), plan(self.subject_grouping), tuple(groups))

    @property
    def fixed_names(self) -> tuple[str, ...]:
        return self.plans.fixed.names

    @property
    def terms(self) -> tuple[TermColumns, ...]:
        """The fixed terms, without the intercept."""
        return self.plans.fixed.terms

    @property
    def has_intercept(self) -> bool:
        """If so, it is the first column of X."""
        return self.formula.fixed.intercept

    @property
    def random_names(self) -> tuple[str, ...]:
        return self.plans.random.names

    @property
    def random_blocks(self) -> tuple[tuple[int, ...], ...]:
        """The positions of each set of subject effects that are correlated with each other."""
        return self.plans.random.blocks

    @property
    def groups(self) -> tuple[Group, ...]:
        return self.plans.groups

    @property
    def response_name(self) -> str:
        return self.formula.response.text

    @property
    def response_expression(self) -> Expression:
        return self.formula.response

    @property
    def columns(self) -> tuple[str, ...]:
        """Every table column that the spec names."""
        return self.roles.columns

    @cached_property
    def ranges(self) -> dict[str, tuple[float, float]]:
        """The least and greatest fitted value of each covariate that has them."""
        ends = ((name, own.minimum, own.maximum) for name, own in self.covariates.items())
        return {name: (least, most) for name, least, most in ends if least is not None and most is not None}

    @cached_property
    def grid_inputs(self) -> tuple[str, ...]:
        """The keys of `covariates` that X and the offset depend on: the columns of a reference grid."""
        fixed = self.formula.fixed
        return tuple(dict.fromkeys(map(input_name, inputs_of(*fixed.variables, *fixed.offsets))))
