"""The charts of a model, by name. A new chart is one function, one entry here, and its name in `PlotName`."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from longmix.charts.dependence import correlation, variogram
from longmix.charts.effects import qq_random_effects, random_effects
from longmix.charts.exposure_response import exposure_response
from longmix.charts.marginal_means import marginal_means
from longmix.charts.quantiles import qq_residuals
from longmix.charts.residuals import observed_predicted, residuals_exposure, residuals_fitted, residuals_time
from longmix.charts.study import Study
from longmix.charts.subject import subject
from longmix.charts.trajectories import trajectories
from longmix.charts.vega import Chart
from longmix.errors import InputError, suggestion
from longmix.fitted.record import Fitted
from longmix.schemas.plots import AGGREGATE_PLOTS, PlotEntry, PlotList, PlotRequest

UNCONVERGED = "The fit did not converge. Do not rely on this chart."


class Kind(NamedTuple):
    title: str
    draw: Callable[[Study, PlotRequest], Chart]


KINDS = {
    "trajectories": Kind("Trajectories", trajectories),
    "subject": Kind("One subject", subject),
    "marginal_means": Kind("Marginal means", marginal_means),
    "exposure_response": Kind("Exposure-response", exposure_response),
    "observed_predicted": Kind("Observed against predicted", observed_predicted),
    "residuals_fitted": Kind("Residuals against fitted values", residuals_fitted),
    "residuals_time": Kind("Residuals against time", residuals_time),
    "residuals_exposure": Kind("Residuals against exposure", residuals_exposure),
    "qq_residuals": Kind("Normal quantiles of the residuals", qq_residuals),
    "variogram": Kind("Variogram", variogram),
    "correlation": Kind("Marginal correlation", correlation),
    "random_effects": Kind("Random effects", random_effects),
    "qq_random_effects": Kind("Normal quantiles of the random effects", qq_random_effects),
}


def plot(fitted: Fitted, name: str, request: PlotRequest) -> Chart:
    if name not in KINDS:
        raise InputError("unknown_plot", f"There is no chart '{name}'. {suggestion(name, KINDS)}")
    return _drawn(Study(fitted), name, request)


def _drawn(study: Study, name: str, request: PlotRequest) -> Chart:
    """A chart travels without its model's warnings, so it carries the gravest itself."""
    chart = KINDS[name].draw(study, request)
    if not study.fitted.state.summary.converged:
        chart["title"]["subtitle"].insert(0, UNCONVERGED)
    return chart


def applicable(fitted: Fitted, names: Iterable[str]) -> Iterator[tuple[str, Chart]]:
    """Those of the named charts that the model has. Drawing one is the only sure way to know."""
    study, request = Study(fitted), PlotRequest(level=fitted.state.encoding.spec.level)
    for name in names:
        try:
            yield name, _drawn(study, name, request)
        except InputError:
            continue


def plot_list(fitted: Fitted, with_subjects: bool = True) -> PlotList:
    names = [name for name in KINDS if with_subjects or name in AGGREGATE_PLOTS]
    entries = (
        {"name": name, "title": KINDS[name].title, "shows_subjects": name not in AGGREGATE_PLOTS}
        for name, _ in applicable(fitted, names)
    )
    return PlotList(plots=[PlotEntry.model_validate(entry) for entry in entries])
