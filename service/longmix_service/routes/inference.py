"""Tests of the fixed effects, marginal means and slopes, and comparisons of models."""

from collections.abc import Iterator, Sequence
from functools import partial
from operator import itemgetter, methodcaller
from typing import Annotated

from fastapi import Response
from pydantic import ConfigDict, Field

import longmix
from longmix.schemas.base import Request
from longmix.schemas.inference import (
    MAX_COMPARED_MODELS,
    Anova,
    Comparison,
    Contrasts,
    ContrastsRequest,
    MarginalMeans,
    MarginalMeansRequest,
    MarginalSlopes,
    MarginalSlopesRequest,
)
from longmix_service.api.calls import AggregateReader, ModelId, data_router
from longmix_service.api.questions import ask, serialised
from longmix_service.api.spreadsheets import CSV_REPLY, Fields, WantsCsv
from longmix_service.documents import EXAMPLE_MODEL, EXAMPLE_SIMPLER_MODEL
from longmix_service.store import models
from longmix_service.store.database import Database

router = data_router("inference")


class ComparisonRequest(Request):
    model_config = ConfigDict(json_schema_extra={"examples": [{"model_ids": [EXAMPLE_SIMPLER_MODEL, EXAMPLE_MODEL]}]})

    model_ids: Annotated[list[str], Field(min_length=2, max_length=MAX_COMPARED_MODELS)]
    """Models of the same rows. Each is tested against the one before."""


@router.get("/models/{model_id}/anova", response_model=Anova, responses=CSV_REPLY)
async def get_anova(call: AggregateReader, model_id: ModelId, as_csv: WantsCsv) -> Response:
    """A Type III F test of each term. It depends on neither the order of the terms nor a reference level."""
    return await ask(call, model_id, methodcaller("anova"), itemgetter("terms") if as_csv else None)


@router.post("/models/{model_id}/contrasts", response_model=Contrasts, responses=CSV_REPLY)
async def get_contrasts(
    call: AggregateReader, model_id: ModelId, request: ContrastsRequest, as_csv: WantsCsv
) -> Response:
    """Linear combinations of the fixed effects, and the joint test that all of them are zero."""
    return await ask(call, model_id, methodcaller("contrasts", request), itemgetter("contrasts") if as_csv else None)


@router.post("/models/{model_id}/marginal-means", response_model=MarginalMeans, responses=CSV_REPLY)
async def get_marginal_means(
    call: AggregateReader, model_id: ModelId, request: MarginalMeansRequest, as_csv: WantsCsv
) -> Response:
    """Least-squares means and their differences, such as arms by visit. As CSV, `table` tells the two apart."""
    table = partial(_stacked, ("means", "contrasts")) if as_csv else None
    return await ask(call, model_id, methodcaller("marginal_means", request), table)


@router.post("/models/{model_id}/marginal-slopes", response_model=MarginalSlopes, responses=CSV_REPLY)
async def get_marginal_slopes(
    call: AggregateReader, model_id: ModelId, request: MarginalSlopesRequest, as_csv: WantsCsv
) -> Response:
    """Rates of change, such as each arm's, and their differences. As CSV, `table` tells the two apart."""
    table = partial(_stacked, ("slopes", "contrasts")) if as_csv else None
    return await ask(call, model_id, methodcaller("marginal_slopes", request), table)


@router.post("/comparisons", response_model=Comparison, responses=CSV_REPLY)
async def compare_models(call: AggregateReader, request: ComparisonRequest, as_csv: WantsCsv) -> Response:
    """AIC, BIC and likelihood-ratio tests. Where REML will not do, the models are refitted by ML; none is changed."""
    comparison = await call.service.compute_fits(partial(_compare, project=call.project, model_ids=request.model_ids))
    call.audit_read(*request.model_ids)
    return serialised(comparison, _models_with_tests if as_csv else None).response()


def _compare(database: Database, project: str, model_ids: Sequence[str]) -> Comparison:
    comparison = longmix.compare([models.load(database, project, model_id) for model_id in model_ids])
    named = [own.model_copy(update={"id": id_}) for own, id_ in zip(comparison.models, model_ids, strict=True)]
    return comparison.model_copy(update={"models": named})


def _stacked(tables: Sequence[str], reply: Fields) -> Iterator[Fields]:
    return ({"table": table, **row} for table in tables for row in reply[table])


def _models_with_tests(reply: Fields) -> Iterator[Fields]:
    return ({**model, "test": test} for model, test in zip(reply["models"], [None, *reply["tests"]], strict=True))
