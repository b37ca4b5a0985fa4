"""Is any row too far from what the other rows predict for it?"""

import numpy as np

from longmix.diagnostics.evidence import MOST_LISTED, Departure, counted, not_applicable, verdict
from longmix.diagnostics.examination import Examination
from longmix.diagnostics.residuals import subject_name
from longmix.schemas.diagnostics import Check

NAME = "outlying_observations"
# Outliers matter once they make up this share of the residual variance. Among a million rows a few at six standard
# deviations do not, but a gross one is most likely a recording error, and is worth a look in a study of any size.
NOTABLE_SHARE = 0.005
GROSS = 10


def check(exam: Examination) -> Check:
    if exam.errors_untestable:
        return not_applicable(NAME, exam.errors_untestable)
    values, outliers = exam.levelled, exam.outliers
    extreme = int(abs(values).argmax())
    share = np.square(values[outliers]).sum() / (values @ values)
    matters = share > NOTABLE_SHARE or abs(values[extreme]) > GROSS
    worst = Departure(None, values[extreme], exam.row_p_values(np.array([extreme]))[0], share, matters)
    where = f"row {exam.residuals.row[extreme]} (counting from 0)"
    if exam.spec.subject is not None:
        where += f", of subject '{subject_name(exam.design, exam.design.owner[extreme])}',"
    distance = f"{where} is {abs(values[extreme]):.1f} standard deviations from its prediction"
    seen = f"Found {counted(len(outliers), 'outlying row')}; {distance}."
    unseen = f"No outlying row was seen. The most extreme, {distance}."
    advice = "Look for errors of recording or units. If the values are real, see whether the results depend on them."
    rows = exam.residuals.row[outliers[:MOST_LISTED]].tolist()
    return verdict(NAME, worst, seen, unseen, advice, rows=rows, suggestions=exam.rescalings)
