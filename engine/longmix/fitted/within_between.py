"""Tests of the difference between an exposure's slope between subjects and its slope within them."""

from collections.abc import Iterator

import numpy as np

from longmix.design.encoding import Encoding
from longmix.design.matrix import TermColumns
from longmix.fitted.coefficients import Coefficients
from longmix.formula.syntax import Call
from longmix.schemas.summary import WithinBetweenTest

# The pooled term x adds to both slopes, so it has no part in their difference.
SIGNS = {"between": 1.0, "within": -1.0, "pooled": 0.0}


def split_exposures(encoding: Encoding) -> dict[str, tuple[str, str]]:
    """For each within(x) and between(x) among the fixed variables, x and the function's name."""
    calls = (node for node in encoding.formula.fixed.variables if isinstance(node, Call))
    return {call.text: (call.operand.text, call.function) for call in calls if call.function in SIGNS}


def _differences(encoding: Encoding) -> Iterator[tuple[str, dict[int, float]]]:
    """Each difference by name, with its weights. Any two of x, within(x) and between(x) give both slopes."""
    parts = split_exposures(encoding)
    parts |= {exposure: (exposure, "pooled") for exposure, _ in parts.values() if exposure not in parts}
    alike: dict[tuple[str, frozenset[str], int], dict[str, TermColumns]] = {}
    for term in encoding.terms:
        for variable in filter(parts.__contains__, term.variables):
            others = frozenset(term.variables) - {variable}
            alike.setdefault((parts[variable][0], others, len(term.positions)), {})[variable] = term
    for (exposure, _, width), terms in alike.items():
        if len(terms) > 1:
            variable, first = next(iter(terms.items()))
            for at in range(width):
                weights = {term.positions[at]: SIGNS[parts[own][1]] for own, term in terms.items()}
                yield encoding.fixed_names[first.positions[at]].replace(variable, exposure, 1), weights


def within_between_tests(encoding: Encoding, coefficients: Coefficients, level: float) -> list[WithinBetweenTest]:
    """One for each exposure that has both slopes, and one for each interaction that both slopes enter.

    The columns of X must be the first of `coefficients`.
    """
    differences = dict(_differences(encoding)) if encoding.formula.subject_calls else {}
    if not differences:
        return []
    weights = np.zeros((len(differences), len(coefficients.names)))
    for row, own in zip(weights, differences.values(), strict=True):
        row[list(own)] = list(own.values())
    tests = zip(differences, coefficients.combine(weights).tests(level), coefficients.estimable(weights), strict=True)
    return [WithinBetweenTest(exposure=name, **test) for name, test, estimable in tests if estimable]
