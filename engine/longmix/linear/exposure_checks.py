"""Warnings about covariates that change within subjects.

A pooled slope is a weighted average of the slope within subjects and the slope between them. They are equal exactly
when the subjects' means m of the covariate add nothing to the model (Mundlak 1978), which a score test can tell
without another fit. W is V⁻¹ at the optimum, and A is [X y] in working coordinates.
"""

import re
from collections.abc import Iterator

import numpy as np
from scipy.special import ndtri

from longmix.arrays import Floats
from longmix.design.encoding import Encoding
from longmix.design.matrix import TermColumns
from longmix.design.record import Design
from longmix.estimation.estimate import Estimate
from longmix.fitted.within_between import split_exposures
from longmix.formula.syntax import INTERCEPT
from longmix.likelihood.inverse_roots import conditional_roots
from longmix.schemas.base import Notice

# Nobody asked for this test, so it may cry wolf in only one model in a thousand, however many covariates there are.
FALSE_ALARM_RATE = 1e-3
# A large study finds any difference. One that moves subjects' means by less than this many SDs of the response about
# its least-squares fit is left unsaid.
SMALLEST_EFFECT = 0.1
# Subjects' means that keep less than this share of their variance beside X are among its columns already.
NEW_SHARE = 1e-8
# With less than this share of a covariate's variance within subjects, a subject covers under a quarter of its spread.
BARELY_VARIES = 0.05
# The slopes of time differ whenever the sicker drop out, and pooling them is how a mixed model allows for that.
# Without `time` in the spec, a column's name is all that tells time from an exposure.
TIME_NAME = re.compile(
    r"^t$|^ady$|time|visit|(?<![a-z])(second|minute|hour|day|week|month|year|period|occasion|wave)s?(?![a-z])",
    re.IGNORECASE,
)


def _is_time(encoding: Encoding, column: str) -> bool:
    spec = encoding.spec
    if column in (spec.time, spec.visit, *encoding.date_columns):
        return True
    return spec.time is None and TIME_NAME.search(column) is not None


def _changes_within(design: Design, values: Floats) -> bool:
    changes = values[1:] != values[:-1]
    return bool(np.count_nonzero(changes) > np.count_nonzero(changes[design.starts[1:-1] - 1]))


def _pooled_terms(encoding: Encoding, design: Design) -> Iterator[TermColumns]:
    """Main effects with one slope, on something other than time that changes within subjects."""
    split = split_exposures(encoding)
    unpooled = {*split, *(exposure for exposure, _ in split.values())}
    for term in encoding.terms:
        if (
            len(term.variables) == len(term.positions) == 1
            and term.variables[0] not in unpooled
            and not all(_is_time(encoding, column) for column in term.columns)
            and _changes_within(design, design.fixed[:, term.positions[0]])
        ):
            yield term


def _subject_means(design: Design, values: Floats) -> tuple[Floats, float]:
    """(N,) subjects' means about the overall mean, and the total sum of squares."""
    centred = values - values.sum() / len(values)
    return np.add.reduceat(centred, design.starts[:-1]) / design.sizes, float(centred @ centred)


def _weighted_products(found: Estimate, means: Floats) -> tuple[Floats, Floats]:
    """m'W A and m'W m, for each row m of the (k, N) subjects' means."""
    problem, point = found.problem, found.optimum.point
    design = problem.design
    if design.groups or not problem.reduces_once or problem.encoding.random_names[:1] != (INTERCEPT,):
        width = len(problem.columns)
        gram = problem.row_terms(point, np.vstack([problem.columns, means.repeat(design.sizes, axis=1)])).gram[0]
        return gram[width:, :width], gram.diagonal()[width:]
    # A subject's m is a multiple of the first column of its Q in Z = Q T, so the reduced rows are enough.
    reduction = problem.reduction
    loadings = (point.rotation[0] * point.scales[0]).T @ reduction.triangle[0]
    roots = conditional_roots(np.einsum("ikn,jkn->ijn", loadings, loadings))
    first_row = np.einsum("kn,kjn->jn", roots[:, 0], roots)
    along = means * (reduction.triangle[0, 0, 0] * problem.random[0, 0])
    return ((first_row[:, None] * along) @ reduction.between[0].mT).sum(axis=0), (along * along) @ first_row[0]


def slope_differences(found: Estimate, positions: list[int]) -> tuple[Floats, Floats, Floats]:
    """For some columns of X: the slope between subjects minus that within, its z, and its size in SDs of y."""
    problem, root = found.problem, found.optimum.deviance.root[0]
    design = problem.design
    means, totals = zip(*(_subject_means(design, design.fixed[:, at]) for at in positions), strict=True)
    scales = np.sqrt(np.array(totals) / design.n_rows)
    standardised = np.array(means) / scales[:, None]
    spread = (standardised * standardised).sum(axis=1) / design.n_subjects
    products, squares = _weighted_products(found, standardised)
    parts = products @ root
    information = squares - (parts[:, :-1] ** 2).sum(axis=1)
    information = np.where((information > NEW_SHARE * squares) & (spread > NEW_SHARE), information, np.inf)
    difference = parts[:, -1] / information / root[-1, -1]
    statistic = parts[:, -1] * np.sqrt(problem.df / information)
    return difference * problem.basis.scale / scales, statistic, abs(difference) * np.sqrt(spread)


def pooling_notices(found: Estimate) -> list[Notice]:
    encoding, design = found.problem.encoding, found.problem.design
    terms = list(_pooled_terms(encoding, design)) if found.optimum.converged else []
    # Without a model of what a subject's rows share, the test would take them for independent evidence.
    if not terms or not (encoding.random_names or len(found.residual.theta)):
        return []
    differences, statistics, sizes = slope_differences(found, [term.positions[0] for term in terms])
    clear = (abs(statistics) > -ndtri(FALSE_ALARM_RATE / len(terms) / 2)) & (sizes > SMALLEST_EFFECT)
    return [_pooling_notice(encoding, terms[at], differences[at], statistics[at]) for at in clear.nonzero()[0]]


def _pooling_notice(encoding: Encoding, term: TermColumns, difference: float, statistic: float) -> Notice:
    name = term.variables[0]
    coding = "Code it as 0 and 1, and write" if name in encoding.levels else "Write"
    return Notice(
        code="within_between_differ",
        message=f"The slope of '{name}' between subjects is about {abs(difference):.3g} "
        f"{'above' if difference > 0 else 'below'} its slope within them (z = {abs(statistic):.1f}), so its "
        f"coefficient is a blend of two different effects. {coding} within({name}) + between({name}) to separate them.",
    )


def random_slope_notices(encoding: Encoding, design: Design) -> list[Notice]:
    """Categorical terms are left alone: (0 + arm | id) is a way to give each arm its own variance."""
    notices = []
    for term in encoding.plans.random.terms:
        if len(term.positions) == 1 and encoding.levels.keys().isdisjoint(term.variables):
            means, total = _subject_means(design, design.random[:, term.positions[0]])
            within = max(total - (means * means) @ design.sizes, 0)
            if within < BARELY_VARIES * total:
                message = (
                    f"'{term.label}' barely varies within subjects: they hold {within / total:.1%} of its variance. "
                    "Their own slopes on it are then poorly determined, and the variance of the random slope mostly "
                    "describes how the spread between subjects changes with it. Consider removing the random slope."
                )
                notices.append(Notice(code="little_within_variation", message=message))
    return notices
