"""Are there enough subjects, and enough rows of each, for the random effects that the model asks for?"""

from collections.abc import Iterator

import numpy as np

from longmix.diagnostics.edits import simpler_random_parts
from longmix.diagnostics.evidence import counted, not_applicable
from longmix.diagnostics.examination import Examination
from longmix.formula.model import Grouping
from longmix.schemas.diagnostics import Check

NAME = "sample_size"
# From five levels, the 95% interval of a standard deviation still spans a factor of five.
LEVELS_PER_PARAMETER = 5
# Rows beyond those that the random effects can fit exactly are what tells them from the residual variance.
FEWEST_SPARE_ROWS = 20


def check(exam: Examination) -> Check:
    if not exam.fitted.state.summary.random_effects:
        return not_applicable(NAME, "The model has no random effects.")
    shortages = list(_shortages(exam))
    if not shortages:
        return Check(name=NAME, status="ok", message="No shortage of subjects or rows for the random effects was seen.")
    advice = "The variances, and the standard errors that rest on them, are unreliable. Try a simpler random part."
    groupings = dict.fromkeys(grouping for grouping, _ in shortages)
    return Check(
        name=NAME,
        status="concern",
        message=" ".join([*(message for _, message in shortages), advice]),
        suggestions=[own for grouping in groupings for own in simpler_random_parts(exam.spec, grouping, to_none=False)],
    )


def _shortages(exam: Examination) -> Iterator[tuple[Grouping, str]]:
    encoding, design, q = exam.encoding, exam.design, len(exam.fitted.state.effect_names)
    sets = [(encoding.subject_grouping, design.n_subjects, [*map(len, exam.effect_blocks)])]
    sets += [(group.columns, len(group.levels), [*map(len, group.blocks)]) for group in encoding.groups]
    for grouping, n_levels, sizes in sets:
        n_parameters = sum(size * (size + 1) // 2 for size in sizes)
        if n_levels < LEVELS_PER_PARAMETER * n_parameters:
            have = f"'{':'.join(grouping)}' has {counted(n_levels, 'level')}"
            wanted = f"about {LEVELS_PER_PARAMETER * n_parameters} are needed"
            yield grouping, f"{have} for {counted(n_parameters, 'covariance parameter')}; {wanted}."
    spare = int(np.maximum(design.sizes - q, 0).sum())
    if q and spare < FEWEST_SPARE_ROWS:
        left = f"With {counted(q, 'random effect')} each, subjects have {counted(spare, 'row')} to spare"
        yield encoding.subject_grouping, f"{left} for the residual variance; about {FEWEST_SPARE_ROWS} are needed."
