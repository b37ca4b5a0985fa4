"""The typical subject's response at each exposure."""

import numpy as np

from longmix.charts import theme
from longmix.charts.marks import cloud, percent
from longmix.charts.study import Study
from longmix.charts.vega import Axis, Chart, Plane, chart
from longmix.curves.response import exposure_curve
from longmix.errors import InputError
from longmix.schemas.plots import PlotRequest

CURVE_POINTS = 120


def exposure_response(study: Study, request: PlotRequest) -> Chart:
    column, is_delayed = study.encoding.roles.exposure, study.encoding.roles.delayed
    if column is None:
        raise InputError("not_applicable", "This model has no curve. Set `exposure_response` in the spec.")
    columns, covariate = study.columns, study.encoding.covariates[column]
    assert covariate.minimum is not None and covariate.maximum is not None and columns.design.response is not None
    # Closer together at low exposures, where the curves bend.
    exposures = covariate.minimum + (covariate.maximum - covariate.minimum) * np.linspace(0, 1, CURVE_POINTS) ** 2
    band = exposure_curve(study.fitted, exposures, request.level)
    plane = Plane(Axis(columns.title(column)), Axis(columns.response_title))
    notes: list[str | None] = [
        f"The typical subject at the average baseline, with a {percent(request.level)} interval."
    ]
    if is_delayed:
        notes.append("The response lags behind the exposure, so measurements do not lie on this curve.")
    else:
        notes.append(cloud(plane, columns.values(column), columns.design.response, study.row_tips))
    plane.draw({"type": "area", "color": theme.ORANGE, "opacity": 0.22}, x=exposures, y=band.lower, y2=band.upper)
    plane.draw({"type": "line", "color": theme.ORANGE, "strokeWidth": 2.5}, x=exposures, y=band.estimate)
    return chart("Exposure-response at steady state" if is_delayed else "Exposure-response", notes, plane)
