"""Declaring, reading and deleting models."""

from functools import partial
from operator import itemgetter
from typing import Annotated

from fastapi import Query, Response

import longmix
from longmix.schemas.declaration import Declaration
from longmix.schemas.summary import ModelSummary
from longmix_service.api.calls import AggregateReader, IdempotencyKey, Limit, ModelId, Offset, Writer, data_router
from longmix_service.api.questions import serialised
from longmix_service.api.spreadsheets import CSV_REPLY, WantsCsv
from longmix_service.documents import ModelList
from longmix_service.store import deletion, models
from longmix_service.store.database import Database
from longmix_service.store.resources import Creation

router = data_router("models")


@router.post("/models", status_code=201)
async def declare_model(
    call: Writer, declaration: Declaration, response: Response, key: IdempotencyKey = None
) -> ModelSummary:
    """Store a model with known parameters, such as a published one. It predicts from `history` like a fitted one."""
    summary = await call.service.compute(partial(_declare, creation=await call.creation(key), declaration=declaration))
    response.headers["Location"] = f"/v1/models/{summary.id}"
    return summary


@router.get("/models")
def list_models(
    call: AggregateReader,
    dataset_id: Annotated[str | None, Query(description="Only the models of this dataset.")] = None,
    limit: Limit = 100,
    offset: Offset = 0,
) -> ModelList:
    """The project's models, newest first."""
    return call.shown(models.page(call.database, call.project, dataset_id, limit, offset))


@router.get("/models/{model_id}", response_model=ModelSummary, responses=CSV_REPLY)
def get_model(call: AggregateReader, model_id: ModelId, as_csv: WantsCsv) -> Response:
    """The model in words, its estimates, and whether it can be trusted. As CSV, its fixed effects."""
    summary = call.shown(models.summary(call.database, call.project, model_id))
    return serialised(summary, itemgetter("fixed_effects") if as_csv else None).response()


@router.delete("/models/{model_id}", status_code=204)
def delete_model(call: Writer, model_id: str) -> None:
    """Delete a model, with its copy of the rows, its random effects and its diagnostics."""
    with call.service.deleting() as connection:
        deletion.delete_model(connection, call.caller, model_id)


def _declare(database: Database, creation: Creation, declaration: Declaration) -> ModelSummary:
    model_id = models.store_declared(database, creation, longmix.declare(declaration.spec, declaration.parameters))
    return models.summary(database, creation.caller.project, model_id)
