"""Marginal slopes: the rate of change of the marginal means in a numeric column, and contrasts between them."""

from dataclasses import replace

import numpy as np

from longmix.arrays import Floats
from longmix.errors import InputError
from longmix.fitted.record import Fitted
from longmix.hypotheses.cell_contrasts import Cells, grid_reply_fields
from longmix.hypotheses.combinations import band_of, difference_fields, estimates_of, over_coefficients
from longmix.hypotheses.grid import ReferenceGrid, grid_name, reference_grid
from longmix.hypotheses.scale import difference_scale
from longmix.schemas.inference import CellEstimate, MarginalSlopes, MarginalSlopesRequest

# A central difference over this share of the column's range has truncation and rounding errors both near 1e-10, unless
# a term bends on a finer scale, as log(x) does at the low end of several decades. Then shorter steps follow.
STEP_SHARES = 10.0 ** -np.arange(5, 16)
# Two steps whose differences agree to this share are both short enough.
SETTLED = 1e-7
# The error of evaluating a term, as a share of its size.
ROUNDING = 100 * np.finfo(float).eps


def _central_difference(grid: ReferenceGrid, name: str, step: float) -> tuple[Floats, Floats]:
    """Of each cell's row of X followed by its offset, and how much of that may be rounding."""
    values = np.array(grid.values[name])
    # The spacing of large values, such as epoch seconds, makes only some steps exact.
    spacing = 2 * np.spacing(abs(values).max() + step)
    step = spacing * np.ceil(step / spacing)
    above, below = (
        np.column_stack(replace(grid, values={**grid.values, name: (values + shift).tolist()}).means())
        for shift in (step, -step)
    )
    return (above - below) / (2 * step), ROUNDING * (abs(above) + abs(below)) / step


def _derivatives(grid: ReferenceGrid, name: str) -> Floats:
    """Each entry takes the longest step that a shorter one confirms."""
    known = grid.encoding.covariates[name]
    span = (known.maximum or 0) - (known.minimum or 0) or abs(np.array(grid.values[name])).max() or 1
    slopes, settled = np.array(np.nan), np.array(False)
    for share in STEP_SHARES:
        try:
            finer, rounding = _central_difference(grid, name, share * span)
        except InputError as error:
            if error.code != "outside_domain" or share == STEP_SHARES[-1]:
                raise
            continue
        settled = settled | (abs(finer - slopes) <= SETTLED * abs(finer) + rounding)
        slopes = np.where(settled, slopes, finer)
        if settled.all():
            break
    return slopes


def marginal_slopes(fitted: Fitted, request: MarginalSlopesRequest) -> MarginalSlopes:
    state, encoding = fitted.state, fitted.state.encoding
    name = request.of or encoding.spec.time
    if name is None:
        raise InputError("invalid_request", "Name the column to differentiate by in `of`, as the spec has no `time`.")
    name = grid_name(encoding, name, "of", encoding.grid_inputs)
    if encoding.covariates[name].levels is not None:
        raise InputError("not_applicable", f"'{name}' is categorical, so it has no slope. Ask for marginal means.")
    grid = reference_grid(fitted, request, request.factor, {})
    slopes = _derivatives(grid, name)
    rows, offset = slopes[:, :-1], slopes[:, -1]
    cells = Cells(grid, over_coefficients(state, rows), offset, has_factor=request.factor is not None)
    estimates, scale = estimates_of(state, cells.weights, offset), difference_scale(encoding, request.scale)
    fields = difference_fields(estimates, band_of(estimates, request.level), scale, request.level)
    meaning = f"{scale.meaning}, per unit of {name}."
    return MarginalSlopes(
        of=name,
        slopes=[CellEstimate(levels=levels, **own) for levels, own in zip(grid.labels, fields, strict=True)],
        meaning=meaning,
        **grid_reply_fields(state, cells, estimates, request)
        | {"contrast_meaning": f"{'Ratios of' if scale.is_ratio else 'Differences between'} those slopes."},
    )
