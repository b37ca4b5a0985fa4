"""Residuals, and the checks of a model's assumptions."""

from collections.abc import Iterator
from functools import partial
from operator import itemgetter, methodcaller

from anyio.to_thread import run_sync
from fastapi import Response

from longmix.schemas.diagnostics import Diagnostics, ResidualsPage
from longmix_service.api.calls import AggregateReader, ModelId, Offset, RowReader, data_router
from longmix_service.api.questions import TableLimit, ask, serialised, table_limit
from longmix_service.api.spreadsheets import CSV_REPLY, Fields, WantsCsv
from longmix_service.store import diagnostics

router = data_router("diagnostics")


@router.get("/models/{model_id}/residuals", response_model=ResidualsPage, responses=CSV_REPLY)
async def get_residuals(
    call: RowReader, model_id: ModelId, as_csv: WantsCsv, limit: TableLimit = None, offset: Offset = 0
) -> Response:
    """Fitted values and marginal, conditional and normalised residuals, in the dataset's order."""
    question = methodcaller("residuals", table_limit(limit, as_csv), offset)
    return await ask(call, model_id, question, itemgetter("rows") if as_csv else None)


@router.get("/models/{model_id}/diagnostics", response_model=Diagnostics, responses=CSV_REPLY)
async def get_diagnostics(call: AggregateReader, model_id: ModelId, as_csv: WantsCsv) -> Response:
    """How well the model's assumptions hold, what to try where they do not, and the most influential subjects."""
    found = await run_sync(diagnostics.stored, call.database, call.project, model_id)
    found = found or await call.service.compute(partial(diagnostics.of, project=call.project, model_id=model_id))
    return serialised(call.shown(found), _check_rows if as_csv else None).response()


def _check_rows(reply: Fields) -> Iterator[Fields]:
    for check in reply["checks"]:
        yield {**check, "suggestions": [suggestion["description"] for suggestion in check["suggestions"]]}
