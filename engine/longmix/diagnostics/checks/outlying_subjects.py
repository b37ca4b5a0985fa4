"""Is any subject unlike the rest, in their random effects or in how much their rows scatter?"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

from longmix.arrays import Floats, Integers
from longmix.diagnostics.evidence import MOST_LISTED, SIGNIFICANCE, Departure, counted, not_applicable, ranked, verdict
from longmix.diagnostics.examination import Examination
from longmix.diagnostics.moments import outlier_p_values
from longmix.diagnostics.residuals import subject_name
from longmix.schemas.diagnostics import Check

NAME = "outlying_subjects"
FEWEST_SUBJECTS = 8
# As for rows: outlying subjects matter by their share of a variance, or by being gross.
NOTABLE_SHARE = 0.01
GROSS = 10
# With thousands of rows each, subjects always differ a little in their scatter.
NOTABLE_SCATTER = 1.5
# Only this many of the most extreme need a p-value.
MOST_TESTED = 1_000


class Outlying(NamedTuple):
    words: str
    """Completes "Subject 'x' ...", for the most extreme."""
    subjects: Integers
    """The most extreme first; at least that one."""


def check(exam: Examination) -> Check:
    if exam.errors_untestable:
        return not_applicable(NAME, exam.errors_untestable)
    tests = []
    if exam.spec.subject is not None and exam.design.n_subjects >= FEWEST_SUBJECTS:
        tests = ranked([*_in_effects(exam), *_in_scatter(exam)])
    if not tests:
        return not_applicable(NAME, f"Telling an outlying subject takes {FEWEST_SUBJECTS} with repeated measurements.")
    worst = tests[0]
    outlying = dict.fromkeys(own for test in tests if test is worst or test.is_concern for own in test.topic.subjects)
    names = [subject_name(exam.design, subject) for subject in list(outlying)[:MOST_LISTED]]
    seen = f"Found {counted(len(outlying), 'outlying subject')}; '{names[0]}' {worst.topic.words}."
    advice = "Check their records and their influence. If they are real, see whether the results depend on them."
    return verdict(
        NAME, worst, seen, "No outlying subject was seen.", advice, subjects=names, suggestions=exam.rescalings
    )


def _in_effects(exam: Examination) -> Iterator[Departure[Outlying]]:
    for name, subjects, values in exam.effects:
        if len(values) >= FEWEST_SUBJECTS:
            order = np.argsort(-abs(values))[:MOST_TESTED]
            p_values = outlier_p_values(values[order], len(values) - 1) * len(values)
            words = f"is {abs(values[order[0]]):.1f} standard deviations from the others in the effect '{name}'"
            yield _departure(words, subjects[order], values[order], p_values, values[order] ** 2 / len(values))


def _in_scatter(exam: Examination) -> Iterator[Departure[Outlying]]:
    """An F test of each subject's residual variance against that of all the others."""
    model = exam.errors
    squares, df = model.sums(exam.levelled**2 * model.variances), model.sums(model.variances)
    # One outlying row is the business of another check.
    owners = exam.design.owner[exam.outliers]
    squares[owners], df[owners] = (squares[owners] - exam.levelled[exam.outliers] ** 2).clip(0), df[owners] - 1
    rest, rest_df = squares.sum() - squares, df.sum() - df
    subjects = np.flatnonzero((df > 1) & (rest > 0))
    if len(subjects) < FEWEST_SUBJECTS:
        return
    ratios = squares[subjects] / df[subjects] / (rest[subjects] / rest_df[subjects])
    # Wilson and Hilferty's cube root orders them as their p-values would.
    order = np.argsort(-(np.cbrt(ratios) - 1) * np.sqrt(df[subjects]))[:MOST_TESTED]
    chosen, scatter = subjects[order], np.sqrt(ratios[order])
    p_values = fdtrc(df[chosen], rest_df[chosen], ratios[order]) * len(subjects)
    shares = np.where(scatter > NOTABLE_SCATTER, squares[chosen] / squares.sum(), 0)
    words = f"has rows that scatter {scatter[0]:.1f} times as widely as the others'"
    yield _departure(words, chosen, scatter, p_values, shares)


def _departure(words: str, subjects: Integers, sizes: Floats, p_values: Floats, shares: Floats) -> Departure[Outlying]:
    outlying = p_values < SIGNIFICANCE
    share = shares[outlying].sum()
    outlying[0] = True
    matters = share > NOTABLE_SHARE or abs(sizes[0]) > GROSS
    return Departure(Outlying(words, subjects[outlying]), sizes[0], p_values[0], share, matters)
