"""What the fitted rows hold of each covariate, for reference grids and for flagging extrapolation."""

import math
from collections.abc import Mapping

import numpy as np

from longmix.arrays import Floats
from longmix.design.encoding import Covariate
from longmix.design.evaluate import Evaluator, level_source
from longmix.design.roles import Roles
from longmix.formula.syntax import Call, Name, columns_of, input_name, inputs_of


def categorical_inputs(roles: Roles, levels: Mapping[str, list[str]]) -> dict[str, list[str]]:
    """Levels by column, as in factor(edema), or by call, as in lag(arm)."""
    found: dict[str, list[str]] = {}
    for variable in roles.formula.variables:
        source = level_source(variable)
        if variable.text in levels and isinstance(source, Name):
            found.setdefault(source.column, levels[variable.text])
            found[input_name(inputs_of(variable)[0])] = levels[variable.text]
    return found


def describe_covariates(roles: Roles, evaluator: Evaluator, levels: Mapping[str, list[str]]) -> dict[str, Covariate]:
    frame, numbers = evaluator.frame, dict[str, Floats]()
    used = slice(None) if evaluator.used is None else evaluator.used
    for variable in roles.formula.variables:
        if variable.text in levels and isinstance(level_source(variable), Name):
            continue
        for node in inputs_of(variable):
            numbers[input_name(node)] = evaluator.numbers(node)[used]
            if isinstance(node, Call):
                # A lag also reads rows that are not themselves used.
                picked = slice(None) if roles.formula.has_lag else used
                numbers |= {name: frame.numbers(name)[picked] for name in columns_of(node) if name not in numbers}
    if roles.exposure:
        numbers[roles.exposure] = frame.numbers(roles.exposure)[slice(None) if roles.delayed else used]
    if roles.variance_column and not roles.per_level:
        numbers[roles.variance_column] = frame.numbers(roles.variance_column)[used]
    categorical = categorical_inputs(roles, levels)
    described = {name: _described(values, categorical.get(name)) for name, values in numbers.items()}
    return {name: Covariate(levels=found) for name, found in categorical.items()} | described


def _described(values: Floats, levels: list[str] | None) -> Covariate:
    if math.isnan(least := float(values.min())):
        return _described(values[~np.isnan(values)], levels)
    return Covariate(levels=levels, minimum=least, maximum=values.max(), mean=values.sum() / len(values))
