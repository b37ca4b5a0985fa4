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

# A central difference over this share of the column's range has truncation and rounding errors both near 1e-10.
STEP_SHARE = 1e-5


def _derivatives(grid: ReferenceGrid, name: str) -> tuple[Floats, Floats]:
    """Of each cell's row of X, and of its offset."""
    known, values = grid.encoding.covariates[name], np.array(grid.values[name])
    span = (known.maximum or 0) - (known.minimum or 0) or abs(values).max() or 1
    # The spacing of large values, such as epoch seconds, makes only some steps exact.
    spacing = 2 * np.spacing(abs(values).max() + STEP_SHARE * span)
    step = spacing * np.ceil(STEP_SHARE * span / spacing)
    above, below = (
        replace(grid, values={**grid.values, name: (values + shift).tolist()}).means() for shift in (step, -step)
    )
    return (above[0] - below[0]) / (2 * step), (above[1] - below[1]) / (2 * step)


def marginal_slopes(fitted: Fitted, request: MarginalSlopesRequest) -> MarginalSlopes:
    state, encoding = fitted.state, fitted.state.encoding
    name = request.of or encoding.spec.time
    if name is None:
        raise InputError("invalid_request", "Name the column to differentiate by in `of`, as the spec has no `time`.")
    name = grid_name(encoding, name, "of", encoding.grid_inputs)
    if encoding.covariates[name].levels is not None:
        raise InputError("not_applicable", f"'{name}' is categorical, so it has no slope. Ask for marginal means.")
    grid = reference_grid(fitted, request, request.factor, {})
    rows, offset = _derivatives(grid, name)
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
