"""The encoding of a model that is declared from known parameters, with no data to learn from."""

from typing import NoReturn

from longmix.design.bases import LEARNERS
from longmix.design.covariates import categorical_inputs
from longmix.design.encoding import Covariate, Encoding, GroupLevels
from longmix.design.evaluate import level_source
from longmix.design.levels import is_declared_categorical, listed_levels
from longmix.design.roles import ORDERED_CORRELATIONS, Roles, resolve_roles
from longmix.design.visits import order_visits
from longmix.errors import InputError
from longmix.formula.model import Grouping
from longmix.formula.syntax import Call, Expression, Name, walk
from longmix.schemas.spec import Spec

_WITHOUT_DATA = {
    "scale": "Give the constants, as in scale(x, center = 50, scale = 10).",
    "center": "Give the centre, as in I(x - 50).",
    "poly": "Use raw = TRUE.",
    "ns": "Give knots and Boundary.knots.",
    "bs": "Give knots and Boundary.knots.",
    "within": "Use a column that is already centred.",
    "between": "Use a column of centred means.",
}


def declared_encoding(spec: Spec) -> Encoding:
    """A column is a number unless `factors` lists its levels."""
    roles = resolve_roles(spec)
    spec, formula = roles.spec, roles.formula
    categorical = [node for node in formula.variables if is_declared_categorical(spec, node)]
    levels = {node.text: _levels(spec, level_source(node)) for node in categorical}
    parts = (part for node in (formula.response, *formula.variables) for part in walk(node))
    constants = {p.text: _constants(p) for p in parts if isinstance(p, Call) and p.function in _WITHOUT_DATA}
    subject_grouping = _subject_grouping(roles)
    visits, variance, response = None, roles.variance_column, level_source(formula.response)
    if spec.visit and (spec.visit in spec.factors or roles.indexed_by_visit):
        listed = _listed(spec, spec.visit)
        visits = order_visits(spec.visit, listed, listed, {}, spec.residual.correlation in ORDERED_CORRELATIONS)[0]
    binary = spec.family == "binomial" and is_declared_categorical(spec, formula.response)
    covariates = {name: Covariate() for name in formula.covariate_columns}
    encoding = Encoding(
        spec=spec,
        subject_columns=(spec.subject,) if spec.subject else (),
        subject_grouping=subject_grouping,
        levels=levels,
        constants=constants,
        response_levels=_levels(spec, response)[:2] if binary else None,
        visits=visits,
        variance_levels=(visits if variance == spec.visit and visits else _listed(spec, variance))
        if variance and roles.per_level
        else None,
        group_levels=[
            GroupLevels(columns=group, levels=[]) for group in formula.groupings if group != subject_grouping
        ],
        covariates=covariates
        | {name: Covariate(levels=found) for name, found in categorical_inputs(roles, levels).items()},
    )
    # Laying out the matrices refuses repeated effects and too many columns now, not at the first question.
    _ = encoding.plans
    return encoding


def _subject_grouping(roles: Roles) -> Grouping:
    """Ids are taken not to repeat across sites."""
    holding = [grouping for grouping in roles.formula.groupings if roles.spec.subject in grouping]
    return min(holding, key=len, default=())


def _listed(spec: Spec, column: str) -> list[str]:
    listed = listed_levels(spec, column)
    if len(listed) < 2:
        raise InputError("needs_data", f"A declared model has no data. List the levels of '{column}' in `factors`.")
    return listed


def _levels(spec: Spec, source: Expression) -> list[str]:
    if not isinstance(source, Name):
        problem = f"The levels of {source.text} come from data, and a declared model has none"
        raise InputError("needs_data", f"{problem}. Use a column, and list its levels in `factors`.", source.position)
    return _listed(spec, source.column)


def _constants(call: Call) -> list[float]:
    def refuse() -> NoReturn:
        problem = f"{call.text} learns from data, and a declared model has none"
        raise InputError("needs_data", f"{problem}. {_WITHOUT_DATA[call.function]}", call.position)

    return LEARNERS[call.function].learn(call, refuse) if call.function in LEARNERS else refuse()
