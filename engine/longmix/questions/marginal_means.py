"""Estimated marginal means (least-squares means), and contrasts between them."""

from dataclasses import replace
from typing import Any

import numpy as np

from longmix.arrays import Floats
from longmix.design.build import new_design
from longmix.fitted.record import Fitted
from longmix.fitted.state import Band, FittedState, Occasions
from longmix.formula.syntax import input_name, inputs_of
from longmix.hypotheses.cell_contrasts import Cells, grid_reply_fields
from longmix.hypotheses.combinations import (
    band_of,
    combination_fields,
    estimates_of,
    is_declared,
    over_coefficients,
)
from longmix.hypotheses.grid import reference_grid
from longmix.hypotheses.scale import is_measured_scale, model_scale_name
from longmix.schemas.inference import MarginalMean, MarginalMeans, MarginalMeansRequest
from longmix.tables.table import Table


def _variance_inputs(fitted: Fitted) -> dict[str, list[str] | None]:
    """The columns that a measurement's variance depends on, with the levels of those that R reads."""
    encoding = fitted.state.encoding
    inputs = dict[str, list[str] | None].fromkeys(map(input_name, inputs_of(*encoding.formula.random_variables)))
    if column := encoding.roles.variance_column:
        inputs[column] = encoding.variance_levels
    if encoding.roles.indexed_by_visit and encoding.visits:
        inputs[str(encoding.spec.visit)] = fitted.state.summary.residual.visits or encoding.visits
    return inputs


def _as_subjects(state: FittedState[Any], table: Table) -> Table:
    """Each row as the one drug-free occasion of a subject."""
    spec, roles = state.encoding.spec, state.encoding.roles
    stated: dict[str, Any] = {name: 0 for name in (spec.time, roles.exposure) if name and name not in table}
    own_subject = [spec.subject] if spec.subject and spec.subject not in table else []
    rows = Table.from_rows([stated | dict.fromkeys(own_subject, row) for row in range(table.n_rows)])
    return Table.from_columns([*table.columns, *rows.columns])


def _on_response_scale(
    state: FittedState[Any], cells: Cells, averaged: tuple[str, ...], level: float
) -> tuple[Band, Band | None, str]:
    """The typical subject's value, the mean over subjects, and what they are.

    Every combination of the `averaged` columns is predicted at its cell's marginal mean, and so differs from the
    others only in its variance.
    """
    table, shares = cells.grid.rows(averaged)
    design = new_design(state.encoding, _as_subjects(state, table))
    cell, order = design.rows % len(cells.weights), np.argsort(design.rows)
    design = replace(design, fixed=cells.weights[cell, : design.fixed.shape[1]], offset=cells.offset[cell])
    if design.exposure is not None:
        # The formula or the variance may read the exposure too, but the curve is no part of a baseline.
        design = replace(design, exposure=np.zeros(design.n_rows))
    found = state.trajectories(Occasions(design, None, np.full(design.n_rows, -1), None, level, "response"))
    estimable = state.coefficients.estimable(cells.weights)

    def by_cell(band: Band) -> Band:
        values: Floats = shares @ np.array(band)[:, order].reshape(4, len(shares), -1)
        values[1:] *= np.nan if is_declared(state) else 1
        return Band(*np.where(estimable, values, np.nan))

    meaning = found.meaning or f"Means of {state.encoding.response_name}."
    return by_cell(found.population), found.population_average and by_cell(found.population_average), meaning


def marginal_means(fitted: Fitted, request: MarginalMeansRequest) -> MarginalMeans:
    state, encoding = fitted.state, fitted.state.encoding
    curve = encoding.spec.exposure_response
    is_skewed = not is_measured_scale(encoding) or (curve is not None and "baseline" in curve.random)
    undone = request.scale == "response" and is_skewed
    variance_inputs = _variance_inputs(fitted) if undone else {}
    grid = reference_grid(fitted, request, request.factor, variance_inputs)
    rows, offset = grid.means()
    cells = Cells(grid, over_coefficients(state, rows), offset, has_factor=True)
    estimates = estimates_of(state, cells.weights, offset)
    shown, average, meaning = band_of(estimates, request.level), None, f"Means of {model_scale_name(encoding)}."
    if undone:
        shown, average, meaning = _on_response_scale(state, cells, grid.averaged(list(variance_inputs)), request.level)
    averages = average.fields() if average else [None] * len(rows)
    fields = combination_fields(estimates, shown, request.level)
    means = [
        MarginalMean.model_validate(own | {"levels": levels, "population_average": over_subjects})
        for own, levels, over_subjects in zip(fields, grid.labels, averages, strict=True)
    ]
    return MarginalMeans(means=means, meaning=meaning, **grid_reply_fields(state, cells, estimates, request))
