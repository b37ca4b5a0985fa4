"""Marginal means at each visit, by arm."""

import numpy as np

from longmix.charts.columns import cell, held_text, levels_of
from longmix.charts.marks import dodged, estimates, percent
from longmix.charts.response import ResponseScale
from longmix.charts.study import Study
from longmix.charts.thinning import evenly
from longmix.charts.vega import Axis, Chart, Plane, chart
from longmix.errors import InputError, listing
from longmix.questions import marginal_means as means
from longmix.schemas.inference import MarginalMeansRequest
from longmix.schemas.plots import PlotRequest

MOST_VISITS = 40


def marginal_means(study: Study, request: PlotRequest) -> Chart:
    encoding, columns, scale = study.encoding, study.columns, ResponseScale(study, request)
    column = next((name for name in (study.spec.visit, study.time) if name in encoding.grid_inputs), None)
    if column is None:
        raise InputError(
            "not_applicable", f"The mean does not depend on '{study.time}', so it is the same at every visit."
        )
    if encoding.roles.exposure:
        raise InputError("not_applicable", "The mean depends on the exposure. See the chart `exposure_response`.")
    factor, levels = study.colour_factor(request.by), levels_of(encoding, column)
    positions = columns.schedule(column) if levels is None else evenly(len(levels), MOST_VISITS).tolist()
    visits = [cell(encoding, column, position) for position in positions]
    asked = {"factor": column, "by": [factor] if factor else [], "at": {column: visits}, "contrast": "none"}
    found = means.marginal_means(
        study.fitted, MarginalMeansRequest.model_validate(asked | {"level": request.level, "scale": scale.asked})
    )
    if all(mean.estimate is None for mean in found.means):
        raise InputError("not_applicable", "This model estimates differences, but no marginal mean.")

    legend = study.legend(factor, "Marginal mean")
    labels = list(dict.fromkeys(mean.levels[column] for mean in found.means))
    across = np.array([labels.index(mean.levels[column]) for mean in found.means])
    series = np.array([list(legend.colours).index(mean.levels[factor]) if factor else 0 for mean in found.means])
    if levels is None:
        x, axis = np.array(positions)[across], Axis(columns.title(column))
    else:
        x, axis = across, Axis(columns.title(column), labels)
    plane, gap = Plane(axis, scale.axis(columns), legend), np.diff(np.unique(x)).min(initial=np.ptp(x) or 1)
    estimates(plane, dodged(x, series, len(legend.colours), gap), scale.band(found.means), series, as_bars=True)
    held = held_text(encoding, found.held_at)
    notes = [
        f"Bars are {percent(request.level)} intervals.",
        f"Averaged equally over {listing(found.averaged_over)}." if found.averaged_over else None,
        "Gaps are means that the data cannot estimate." if any(not mean.estimable for mean in found.means) else None,
        f"At {held}." if held else None,
        "The means are taken on the model's scale, then carried back." if scale.is_carried_back else None,
    ]
    return chart("Marginal means", notes, plane)
