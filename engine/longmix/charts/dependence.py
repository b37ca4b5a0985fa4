"""How a subject's measurements hang together: the variogram, and the marginal correlation matrix."""

import numpy as np

from longmix.charts import theme
from longmix.charts.columns import cell, levels_of
from longmix.charts.study import Study
from longmix.charts.thinning import evenly
from longmix.charts.vega import Axis, Chart, Legend, Plane, chart
from longmix.diagnostics import variogram as variograms
from longmix.errors import InputError
from longmix.questions.covariance import covariance
from longmix.questions.time_grid import needed_columns
from longmix.schemas.base import Row
from longmix.schemas.plots import MAX_OCCASIONS, PlotRequest
from longmix.schemas.prediction import CovarianceRequest

OBSERVED, FITTED = "Observed", "Model"
# Up to this many occasions, a cell has room for its number.
MOST_NUMBERED = 12
# White text reads better than black on a cell that is darker than this correlation's.
DARK = 0.6


def variogram(study: Study, request: PlotRequest) -> Chart:
    found = variograms.variogram(study.fitted, study.residuals)
    title, counts_visits = study.columns.title(found.column), found.column == study.spec.visit != study.spec.time
    plane = Plane(
        Axis(f"Gap in {title} (steps of the schedule)" if counts_visits else f"Gap in {title}"),
        Axis("Semivariance", domain=(0, 1.08 * np.nanmax([found.empirical, found.fitted]))),
        Legend(None, {OBSERVED: theme.BLUE, FITTED: theme.ORANGE}),
    )
    line = {"type": "line", "strokeWidth": 2.5} if len(found.gap) > 1 else {"type": "tick", "orient": "horizontal"}
    plane.draw(line, x=found.gap, y=found.fitted, series=FITTED)
    size = {"field": "Pairs", "type": "quantitative", "scale": {"range": [12, 120]}, "legend": None}
    plane.draw(
        {"type": "circle", "opacity": 0.9},
        x=found.gap,
        y=found.empirical,
        series=OBSERVED,
        tips={"Pairs": found.n_pairs, OBSERVED: found.empirical, FITTED: found.fitted},
        channels={"size": size},
    )
    notes = [
        f"Half the mean squared difference of two {found.residuals} residuals of one subject,",
        "and what the model expects of the same pairs. Larger dots hold more pairs.",
    ]
    return chart("Variogram", notes, plane)


def correlation(study: Study, request: PlotRequest) -> Chart:
    study.require_subjects()
    column, title, rows = _occasions(study, request)
    matrix = np.array(covariance(study.fitted, CovarianceRequest(rows=rows)).correlation, dtype=float)
    labels = [f"{row[column]:.10g}" if isinstance(row[column], float) else str(row[column]) for row in rows]
    plane = Plane(Axis(title, labels), Axis(title, labels))
    down, across = np.nonzero(np.isfinite(matrix))
    values = matrix[down, across]
    colours = ({-1: theme.ORANGE} if (values < 0).any() else {}) | {0: "#f7f8fa", 1: theme.BLUE}
    scale = {"domain": list(colours), "range": list(colours.values()), "interpolate": "lab"}
    legend = {"title": None, "orient": "right", "gradientLength": 160, "format": ".1f"}
    plane.draw(
        {"type": "rect", "stroke": "white"},
        x=across - 0.5,
        x2=across + 0.5,
        y=down - 0.5,
        y2=down + 0.5,
        tips={"Correlation": values},
        channels={"fill": {"field": "Correlation", "type": "quantitative", "scale": scale, "legend": legend}},
    )
    if len(rows) <= MOST_NUMBERED:
        for colour, cells in (("white", abs(values) > DARK), (theme.INK, abs(values) <= DARK)):
            numbers = [f"{value:.2f}" for value in values[cells]]
            plane.draw({"type": "text", "color": colour, "fontSize": 10}, x=across[cells], y=down[cells], text=numbers)
    for layer in plane.layers:
        layer["encoding"]["y"]["scale"]["reverse"] = True
    note = "Between one subject's measurements, as the random effects and the residual structure imply together."
    held = "Other columns, and any exposure, are held at typical values."
    return chart("Marginal correlation", [note, held if study.fitted.state.covariance_needs_mean() else None], plane)


def _occasions(study: Study, request: PlotRequest) -> tuple[str, str, list[Row]]:
    """The column that tells the occasions apart, its title, and a typical row for each."""
    encoding, needed = study.encoding, needed_columns(study.encoding)
    column = study.spec.visit if study.spec.visit in needed else study.time
    assert column is not None
    levels = levels_of(encoding, column)
    if request.times is not None and levels is not None:
        raise InputError("invalid_request", f"The occasions are the levels of '{column}', so leave `times` out.")
    times = request.times if levels is None else evenly(len(levels), MAX_OCCASIONS).tolist()
    if study.is_declared:
        if times is None:
            raise InputError("not_applicable", "A declared model has no times of its own. Give `times`.")
        return column, column, [{column: cell(encoding, column, time)} for time in times]
    columns, rows = study.columns, []
    for time in times or columns.schedule(column):
        attending = np.flatnonzero(columns.values(column) == time) if levels else np.zeros(0, int)
        own = {name: attending if name in columns.changing and len(attending) else slice(None) for name in needed}
        rows.append(
            {name: columns.typical(name, at) for name, at in own.items()} | {column: cell(encoding, column, time)}
        )
    calls = {name: own.mean for name, own in encoding.covariates.items() if name not in encoding.columns}
    if samples := columns.design.exposure_samples:
        calls[str(encoding.roles.exposure)] = float(samples.value.mean())
    return column, columns.title(column), [calls | row for row in rows]
