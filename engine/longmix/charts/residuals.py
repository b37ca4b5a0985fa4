"""Residuals against fitted values, time and exposure, and observed values against predicted ones."""

import numpy as np

from longmix.arrays import Floats
from longmix.charts import theme
from longmix.charts.marks import BINS, bin_means, bins_along, cloud
from longmix.charts.study import Study
from longmix.charts.vega import Axis, Chart, Plane, chart
from longmix.errors import InputError, suggestion
from longmix.formula.syntax import columns_of
from longmix.schemas.plots import PlotRequest

# With fewer rows than this, a bin's standard deviation is mostly noise.
ROWS_FOR_SPREAD = 8
MOST_LEVEL_BINS = 60


def residuals_fitted(study: Study, request: PlotRequest) -> Chart:
    """Normalised and marginal residuals hold the subject's own effects, so they would rise with the latent value."""
    found, response = study.residuals, study.columns.response_title
    kind, fitted = ("Latent", found.latent) if request.residuals == "conditional" else ("Population", found.population)
    return _against(study, request, "fitted values", Axis(f"{kind} prediction of {response}"), fitted)


def residuals_time(study: Study, request: PlotRequest) -> Chart:
    columns = study.columns
    return _against(study, request, study.time, columns.axis(study.time), columns.values(study.time))


def residuals_exposure(study: Study, request: PlotRequest) -> Chart:
    encoding, columns = study.encoding, study.columns
    exposures = [*filter(None, [encoding.roles.exposure]), *columns_of(*encoding.formula.subject_calls)]
    known = [name for name in encoding.covariates if name in encoding.columns]
    name = request.column or next((name for name in exposures if name in known), None)
    if name is None:
        raise InputError("not_applicable", "This model has no exposure. Name one of its covariates as `column`.")
    if name not in known:
        raise InputError("unknown_column", f"'{name}' is not a covariate of the model. {suggestion(name, known)}")
    return _against(study, request, name, columns.axis(name), columns.values(name))


def _against(study: Study, request: PlotRequest, what: str, axis: Axis, x: Floats) -> Chart:
    y = getattr(study.residuals, request.residuals)
    plane = Plane(axis, Axis(f"{request.residuals.capitalize()} residual"))
    density = cloud(plane, x, y, study.row_tips)
    plane.rule(y=0)
    known = np.isfinite(x) & np.isfinite(y)
    x, y = x[known], y[known]
    bins = bins_along(x, BINS if axis.levels is None else MOST_LEVEL_BINS)
    centre, mean, counts = bin_means(bins, x), bin_means(bins, y), np.bincount(bins)
    spread = np.sqrt(np.bincount(bins, (y - mean[bins]) ** 2) / np.maximum(counts - 1, 1))
    line, enough = {"type": "line", "color": theme.ORANGE}, counts >= ROWS_FOR_SPREAD
    for side in (-2, 2):
        plane.draw(
            line | {"strokeWidth": 1.2, "strokeDash": [5, 3]}, x=centre[enough], y=(mean + side * spread)[enough]
        )
    plane.draw(line | {"strokeWidth": 2.5}, x=centre, y=mean)
    notes = ["Lines are the running mean and 2 standard deviations about it.", density]
    if request.residuals == "normalised":
        notes.insert(1, "If the model is right, they stay near 0 and ±2.")
    return chart(f"Residuals against {what}", notes, plane)


def observed_predicted(study: Study, request: PlotRequest) -> Chart:
    found, response = study.residuals, study.columns.response_title
    predictions = {"Population": found.population}
    if np.isfinite(found.latent).any() and not np.array_equal(found.latent, found.population):
        predictions["Latent"] = found.latent
    everything = np.concatenate([found.observed, *predictions.values()])
    ends = np.nanmin(everything), np.nanmax(everything)
    planes, density = [], None
    for kind, predicted in predictions.items():
        plane = Plane(Axis(f"{kind} prediction", domain=ends), Axis(response, domain=ends))
        density = cloud(plane, predicted, found.observed, study.row_tips)
        plane.diagonal(*ends)
        known = np.isfinite(predicted)
        bins = bins_along(predicted[known])
        x, y = bin_means(bins, predicted[known]), bin_means(bins, found.observed[known])
        plane.draw({"type": "line", "color": theme.ORANGE, "strokeWidth": 2}, x=x, y=y)
        planes.append(plane)
    notes = [
        "The straight line is equality, and the orange one the running mean.",
        "A latent prediction has seen the subject's own measurements, so it lies closer." if len(planes) > 1 else None,
        None if found.design.censoring is None else "A censored value is drawn at its limit.",
        density,
    ]
    return chart("Observed against predicted", notes, *planes)
