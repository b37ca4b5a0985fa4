"""Trajectories, covariances and subjects' own effects."""

from collections.abc import Callable, Iterator
from operator import itemgetter, methodcaller
from typing import Annotated

from anyio.to_thread import run_sync
from fastapi import Query, Response

from longmix.schemas.base import Reply
from longmix.schemas.prediction import Covariance, CovarianceRequest, PredictionRequest, Predictions, RandomEffectsPage
from longmix_service.api.cache import is_small
from longmix_service.api.calls import AggregateReader, ModelId, Offset, RowReader, data_router
from longmix_service.api.questions import TableLimit, ask, serialised, table_limit
from longmix_service.api.spreadsheets import CSV_REPLY, Fields, WantsCsv
from longmix_service.store import models

router = data_router("predictions")


@router.post("/models/{model_id}/predictions", response_model=Predictions, responses=CSV_REPLY)
async def predict(call: RowReader, model_id: ModelId, request: PredictionRequest, as_csv: WantsCsv) -> Response:
    """The population mean, the subject's latent trajectory and a further measurement, each with its interval.

    A fitted subject is conditioned on their rows, and a new one on their `history`, with no refit.
    """
    table = itemgetter("predictions") if as_csv else None
    if not is_small(request):
        return await ask(call, model_id, methodcaller("predict" if as_csv else "predict_json", request), table)
    cached = call.service.cache.held(call.project, model_id)
    cached = cached or await run_sync(call.service.cache.load, call.project, model_id)
    predict: Callable[[PredictionRequest], Reply | bytes] = cached.model.predict if as_csv else cached.predict_json
    return serialised(await run_sync(predict, request), table).response()


@router.post("/models/{model_id}/covariance", response_model=Covariance)
async def get_covariance(call: AggregateReader, model_id: ModelId, request: CovarianceRequest) -> Response:
    """The covariance ZDZ' + R of one subject's occasions, its parts, and the variance of their average.

    Rows that name the subject draw on that subject's dates and means, so they need a key with the read role.
    """
    if not call.caller.may("read"):
        summary = await run_sync(models.summary, call.database, call.project, model_id)
        if any(summary.spec.subject in row for row in request.rows):
            call.require("read", f"A covariance whose rows have the column '{summary.spec.subject}'")
    return await ask(call, model_id, methodcaller("covariance", request))


@router.get("/models/{model_id}/random-effects", response_model=RandomEffectsPage, responses=CSV_REPLY)
async def get_random_effects(
    call: RowReader,
    model_id: ModelId,
    as_csv: WantsCsv,
    group: Annotated[str | None, Query(description="A grouping column. By default, the subject.")] = None,
    limit: TableLimit = None,
    offset: Offset = 0,
) -> Response:
    """Each subject's estimated random effects, with their conditional standard deviations."""
    question = methodcaller("random_effects", table_limit(limit, as_csv), offset, group=group)
    return await ask(call, model_id, question, _effect_rows if as_csv else None)


def _effect_rows(page: Fields) -> Iterator[Fields]:
    return ({"subject": entry["subject"], **effect} for entry in page["subjects"] for effect in entry["effects"])
