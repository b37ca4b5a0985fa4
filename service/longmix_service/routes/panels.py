"""The results of a fit with `by`."""

from collections.abc import Iterator
from functools import partial
from typing import Annotated, Literal

from fastapi import Query, Request, Response
from pydantic import Field

from longmix.panels.results import select
from longmix.schemas.panel import BiomarkerError, PanelEffect, PanelResults, ResultsQuery
from longmix_service.api.calls import AggregateReader, data_router
from longmix_service.api.questions import Answer, serialised
from longmix_service.api.redaction import without_cells
from longmix_service.api.spreadsheets import CSV_REPLY, FORMAT_DESCRIPTION, Fields, wants_csv
from longmix_service.store import panels
from longmix_service.store.database import Database

router = data_router("fits")


class ResultsOptions(ResultsQuery):
    format: Literal["json", "csv"] | None = Field(default=None, description=FORMAT_DESCRIPTION)


@router.get("/fits/{fit_id}/results", response_model=PanelResults, responses=CSV_REPLY)
async def get_panel_results(
    call: AggregateReader, fit_id: str, options: Annotated[ResultsOptions, Query()], request: Request
) -> Response:
    """Each biomarker's fixed effects with Benjamini-Hochberg p-values, and its model or the reason that it has none."""
    work = partial(
        _results,
        project=call.project,
        fit_id=fit_id,
        query=options,
        as_csv=wants_csv(request, options.format),
        with_cells=call.caller.may("read"),
    )
    return (await call.service.compute(work)).response()


def _results(
    database: Database, project: str, fit_id: str, query: ResultsQuery, as_csv: bool, with_cells: bool
) -> Answer:
    page = select(panels.results(database, project, fit_id), query)
    return serialised(page if with_cells else without_cells(page), _effect_rows if as_csv else None)


def _effect_rows(page: Fields) -> Iterator[Fields]:
    """A row per biomarker and term, and one for each biomarker that failed."""
    for result in page["results"]:
        shared = {name: value for name, value in result.items() if name not in ("fixed_effects", "reference_levels")}
        shared["warnings"] = [warning["code"] for warning in result["warnings"]]
        # The columns are the same on every page, whichever biomarkers it holds.
        shared["error"] = result["error"] or dict.fromkeys(BiomarkerError.model_fields)
        yield from (
            {**shared, **effect} for effect in result["fixed_effects"] or [dict.fromkeys(PanelEffect.model_fields)]
        )
