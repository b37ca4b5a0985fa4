"""Checks on the rows of a fit that need no model: what cannot be fitted, and what deserves a warning."""

import numpy as np

from longmix.design.encoding import Encoding
from longmix.design.frame import Frame
from longmix.design.ordering import Arrangement, in_order, repeats
from longmix.design.record import Design
from longmix.errors import InputError
from longmix.schemas.base import Notice

# A response whose range is below this share of its size varies only by the rounding of its transformation.
CONSTANT_RANGE = 1e-14


def refuse_constant_response(encoding: Encoding, design: Design) -> None:
    response, censoring, name = design.response, design.censoring, encoding.response_name
    if response is None:
        return
    if censoring is not None and censoring.all():
        problem = f"Every value of the response '{name}' is censored, so there is no measurement to fit"
        raise InputError("all_censored", f"{problem}. Check the limits, or model detection with `family` binomial.")
    least, most = response.min(), response.max()
    if most - least <= CONSTANT_RANGE * abs(most):
        value = f"'{encoding.response_levels[int(most)]}'" if encoding.response_levels else f"{most:g}"
        problem = f"The response '{name}' is constant: it is {value} in all {design.n_rows} rows used"
        raise InputError("constant_response", f"{problem}. There is nothing to explain; check the column and `where`.")


def refuse_constant_visit(encoding: Encoding, design: Design) -> None:
    """A visit at which everyone has one value, such as a change from baseline at baseline, has no variance."""
    visit, response, visits = design.visit, design.response, encoding.visits
    if not encoding.roles.needs_visit or visit is None or response is None or visits is None:
        return
    counts = np.bincount(visit, minlength=len(visits))
    if np.count_nonzero(counts) == 1:
        problem = f"Every row used is at {encoding.spec.visit} '{visits[visit[0]]}', so no correlation can be estimated"
        raise InputError("constant_visit", f"{problem}. Check `visit` and `where`.")
    one_value = np.zeros(len(visits))
    one_value[visit] = response
    differs = np.abs(response - one_value[visit]) > CONSTANT_RANGE * np.abs(response)
    constant = (np.bincount(visit, differs, len(visits)) == 0) & (counts >= _telling_count(encoding, counts.max()))
    if constant.any():
        first = int(constant.argmax())
        where = f"in all {counts[first]} rows at {encoding.spec.visit} '{visits[first]}'"
        problem = (
            f"The response '{encoding.response_name}' is {one_value[first]:g} {where}, so that visit has no variance"
        )
        raise InputError("constant_visit", f"{problem}. Leave the visit out with `where`.")


def _telling_count(encoding: Encoding, fullest: int) -> float:
    """How many equal values make a visit constant. A few are chance, and harmless while visits share a variance."""
    spec = encoding.spec
    if spec.family != "gaussian":
        return np.inf
    own_variance = spec.residual.correlation == "unstructured" or encoding.roles.variance_column == spec.visit
    return 2 if own_variance else max(2, min(5, fullest))


def repeated_row_notices(encoding: Encoding, frame: Frame, design: Design, rows: Arrangement) -> list[Notice]:
    """Rows that share a subject and a time (or without `time`, a visit) are often one measurement listed twice."""
    spec = encoding.spec
    if design.time is not None:
        column, key = spec.time, design.time
    elif design.visit is not None:
        column, key = spec.visit, np.where(design.visit < 0, np.nan, design.visit)
    else:
        return []
    gaps = np.isnan(key)
    order = in_order(design.owner, ~gaps if gaps.any() else None, key)
    repeated = repeats(design.owner[order], key[order])
    if not len(repeated):
        return []
    row = int(rows.positions[order][repeated[0]])
    count = "1 row repeats" if len(repeated) == 1 else f"{len(repeated)} rows repeat"
    example = f"{frame.subject_name(row)} has more than one at '{frame.table.column(str(column)).text(row)}'"
    advice = "Each counts as a separate measurement; if they are copies, leave them out with `where`."
    return [Notice(code="repeated_rows", message=f"{count} a subject's {column}. {example}. {advice}")]
