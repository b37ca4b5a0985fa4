"""Charts of a model or a panel, and a model's report."""

from functools import partial
from typing import Annotated, Any

from fastapi import Query, Response
from pydantic_core import to_json

from longmix import Model
from longmix.charts.render import to_png, to_svg
from longmix.charts.vega import Chart
from longmix.charts.volcano import volcano
from longmix.report.style import POLICY
from longmix.schemas.plots import AGGREGATE_PLOTS, PlotFormat, PlotList, PlotName, PlotOptions, PlotRequest
from longmix_service.api.calls import AggregateReader, ModelId, RowReader, data_router
from longmix_service.api.questions import Answer, ask
from longmix_service.store import diagnostics, models, panels
from longmix_service.store.database import Database

router = data_router("charts")

_BINARY = {"schema": {"type": "string", "format": "binary"}}
_CHART_REPLY: dict[int | str, dict[str, Any]] = {
    200: {
        "description": "Vega-Lite with its data, or a picture of it.",
        "content": {"application/json": {"schema": {"type": "object"}}, "image/svg+xml": _BINARY, "image/png": _BINARY},
    }
}
_REPORT_REPLY: dict[int | str, dict[str, Any]] = {200: {"content": {"text/html": {"schema": {"type": "string"}}}}}

Format = Annotated[PlotFormat, Query(description="`json` is Vega-Lite.")]


class PlotQuery(PlotOptions):
    format: PlotFormat = "json"
    """`json` is Vega-Lite."""


@router.get("/models/{model_id}/plots", response_model=PlotList)
async def list_plots(call: AggregateReader, model_id: ModelId) -> Response:
    """The charts that this model has and that this key may see."""
    return await ask(call, model_id, partial(_list, with_subjects=call.caller.may("read")))


@router.get("/models/{model_id}/plots/{name}", responses=_CHART_REPLY)
async def get_plot(
    call: AggregateReader, model_id: ModelId, name: PlotName, query: Annotated[PlotQuery, Query()]
) -> Response:
    """One chart. Those that show single rows or subjects need a key with the read role."""
    if name not in AGGREGATE_PLOTS:
        call.require("read", "A chart that shows rows or subjects")
    request = PlotRequest(**query.model_dump(exclude={"format"}))
    return _inert(await ask(call, model_id, partial(_plot, name=name, request=request, format=query.format)))


@router.post("/models/{model_id}/plots/subject", responses=_CHART_REPLY)
async def plot_subject(call: RowReader, model_id: ModelId, request: PlotRequest, format: Format = "json") -> Response:
    """The chart of one subject, who may be new and given by their `history`. The id stays out of the address."""
    return _inert(await ask(call, model_id, partial(_plot, name="subject", request=request, format=format)))


@router.get("/models/{model_id}/report", response_class=Response, responses=_REPORT_REPLY)
async def get_report(call: RowReader, model_id: ModelId) -> Response:
    """One printable HTML page: the model in words, its estimates, checks, charts and provenance."""
    answer = await call.service.compute(partial(_report, project=call.project, model_id=model_id))
    return _inert(answer.response())


@router.get("/fits/{fit_id}/plots/volcano", responses=_CHART_REPLY)
async def get_volcano(
    call: AggregateReader,
    fit_id: str,
    term: Annotated[str | None, Query(description="A fixed effect. By default, the last.")] = None,
    format: Format = "json",
) -> Response:
    """For a fit with `by`: each biomarker's estimate of one term against its p-value."""
    work = partial(_volcano, project=call.project, fit_id=fit_id, term=term, format=format)
    return _inert((await call.service.compute(work)).response())


def _inert(response: Response) -> Response:
    """A browser that opens a report or an SVG runs nothing in it and fetches nothing for it."""
    response.headers["Content-Security-Policy"] = POLICY
    return response


def _in_format(chart: Chart, format: PlotFormat) -> Answer:
    if format == "svg":
        return Answer(to_svg(chart).encode(), "image/svg+xml")
    if format == "png":
        return Answer(to_png(chart), "image/png")
    return Answer(to_json(chart), "application/json")


def _list(model: Model, with_subjects: bool) -> PlotList:
    # Only a child process draws, so the API process need not load all that the charts do.
    from longmix.charts.catalogue import plot_list

    return plot_list(model.fitted, with_subjects)


def _plot(model: Model, name: str, request: PlotRequest, format: PlotFormat) -> Answer:
    return _in_format(model.plot(name, request), format)


def _report(database: Database, project: str, model_id: str) -> Answer:
    model, summary = models.load(database, project, model_id), models.summary(database, project, model_id)
    checked = None if summary.n_observations is None else diagnostics.of(database, project, model_id, model)
    return Answer(model.report(summary, checked).encode(), "text/html")


def _volcano(database: Database, project: str, fit_id: str, term: str | None, format: PlotFormat) -> Answer:
    return _in_format(volcano(panels.results(database, project, fit_id), term), format)
