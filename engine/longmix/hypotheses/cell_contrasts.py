"""Contrasts between the cells of a reference grid: one family for each level of `by`."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from longmix.arrays import Floats, Integers
from longmix.errors import InputError
from longmix.fitted.coefficients import Estimates
from longmix.fitted.state import Band, FittedState
from longmix.hypotheses import multiplicity
from longmix.hypotheses.combinations import difference_fields, estimates_of, warnings_about
from longmix.hypotheses.grid import ReferenceGrid
from longmix.hypotheses.scale import difference_scale
from longmix.schemas.base import Notice, defined
from longmix.schemas.inference import MAX_CONTRASTS, Adjustment, CellContrast, ContrastKind, GridRequest
from longmix.tables.table import cell_text

DEFAULT_ADJUSTMENT: dict[ContrastKind, Adjustment] = {
    "versus_reference": "dunnett",
    "pairwise": "tukey",
    "none": "none",
}
# Two cells' averages of a column that agree to this share are the same number, summed in another order.
SAME_WEIGHT = 1e-13


@dataclass(frozen=True)
class Cells:
    """A linear function of the coefficients for each cell of a grid."""

    grid: ReferenceGrid
    weights: Floats
    offset: Floats
    has_factor: bool
    """Whether the first of the grid's shown columns is to be compared."""


def _pairs(cells: Cells, kind: ContrastKind) -> tuple[Integers, Integers]:
    """(families, contrasts) each contrast's cell, and the cell that is subtracted from it."""
    size = len(cells.grid.values[cells.grid.shown[0]]) if cells.has_factor and kind != "none" else 1
    if (count := (size - 1) * len(cells.weights) // (2 if kind == "pairwise" else size)) > MAX_CONTRASTS:
        problem = f"That makes {count:,} contrasts, and the limit is {MAX_CONTRASTS:,}"
        raise InputError("grid_too_large", f"{problem}. Choose fewer levels with `at`, or `versus_reference`.")
    own, versus = np.triu_indices(size, 1) if kind == "pairwise" else (np.arange(1, size), np.zeros(size - 1, int))
    first = np.arange(0, len(cells.weights), size)[:, None]
    return first + own, first + versus


def _adjusted(
    adjust: Adjustment, family: Estimates, loadings: Floats, n_means: int, level: float
) -> tuple[Floats, Floats]:
    if adjust == "holm":
        return multiplicity.holm(family, level)
    if adjust == "tukey":
        return multiplicity.single_step(family, multiplicity.tukey_excess(n_means), level)
    unit = loadings / family.std_error[:, None]
    return multiplicity.single_step(family, multiplicity.dunnett_excess(unit @ unit.T), level)


def _contrasts(
    state: FittedState[Any], cells: Cells, request: GridRequest, adjust: Adjustment
) -> tuple[list[CellContrast], Estimates]:
    own, versus = _pairs(cells, request.contrast)
    families = np.arange(own.size).reshape(own.shape)
    own, versus = own.ravel(), versus.ravel()
    weights = cells.weights[own] - cells.weights[versus]
    weights[abs(weights) <= SAME_WEIGHT * abs(cells.weights[own])] = 0
    estimates = estimates_of(state, weights, cells.offset[own] - cells.offset[versus])
    critical, p_values = estimates.half_width(request.level) / estimates.std_error, dict[int, float | None]()
    for family in families if adjust != "none" else ():
        if len(tested := family[~np.isnan(critical[family])]) > 1:
            members = Estimates(estimates.estimate[tested], estimates.std_error[tested], estimates.df[tested])
            loadings, n_means = weights[tested] @ state.coefficients.root, len({*own[tested], *versus[tested]})
            p_value, critical[tested] = _adjusted(adjust, members, loadings, n_means, request.level)
            p_values.update(zip(tested.tolist(), map(defined, p_value), strict=True))
    band = Band.around(estimates.estimate, estimates.std_error, critical)
    fields = difference_fields(estimates, band, difference_scale(state.encoding, request.scale), request.level)
    labels = cells.grid.labels
    documents = [
        CellContrast(
            levels=labels[own[at]],
            versus=labels[versus[at]][cells.grid.shown[0]],
            p_unadjusted=raw["p_value"],
            **raw | {"p_value": p_values.get(at, raw["p_value"])},
        )
        for at, raw in enumerate(fields)
    ]
    return documents, estimates


def _grid_notices(state: FittedState[Any], grid: ReferenceGrid) -> list[Notice]:
    notices = []
    for name in state.encoding.grid_inputs:
        known, values = state.encoding.covariates[name], np.array(grid.values[name])
        numeric = known.levels is None and known.minimum is not None
        if numeric and ((values < known.minimum) | (values > known.maximum)).any():
            message = f"`at` takes '{name}' outside the range of the fitted data."
            notices.append(Notice(code="extrapolation", message=message))
    if state.encoding.spec.exposure_response is not None:
        message = "These describe the drug-free baseline. For the mean at an exposure, ask for predictions."
        notices.append(Notice(code="drug_free_baseline", message=message))
    return notices


def grid_reply_fields(
    state: FittedState[Any], cells: Cells, estimates: Estimates, request: GridRequest
) -> dict[str, Any]:
    """The fields of a `GridReply` but `meaning`. `estimates` are the cells' own."""
    grid, adjust = cells.grid, request.adjust or DEFAULT_ADJUSTMENT[request.contrast]
    if (request.contrast, adjust) == ("pairwise", "dunnett"):
        raise InputError("invalid_request", "Dunnett's method is for `versus_reference`. For `pairwise`, use `tukey`.")
    contrasts, differences = _contrasts(state, cells, request, adjust)
    read = list(grid.values)
    averaged = grid.averaged(read)
    return {
        "scale": request.scale,
        "level": request.level,
        "contrast_meaning": f"{difference_scale(state.encoding, request.scale).meaning}.",
        "adjust": adjust,
        "held_at": {name: cell_text(grid.values[name][0]) for name in read if name not in (*grid.shown, *averaged)},
        "averaged_over": list(averaged),
        "contrasts": contrasts,
        "warnings": warnings_about(state, estimates, differences) + _grid_notices(state, grid),
    }
