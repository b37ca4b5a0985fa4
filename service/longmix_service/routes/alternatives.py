"""One spec fitted by four methods, side by side."""

from functools import partial

from fastapi import Response

import longmix
from longmix.schemas.alternatives import Alternatives
from longmix_service.api.calls import RowReader, data_router
from longmix_service.api.questions import Answer, serialised
from longmix_service.api.spreadsheets import CSV_REPLY, Fields, WantsCsv
from longmix_service.documents import FitRequest
from longmix_service.store import datasets
from longmix_service.store.database import Database

router = data_router("alternatives")


class AlternativesRequest(FitRequest):
    """A spec, and either `dataset_id` or `data`. Nothing is stored."""

    by: None = None
    """One biomarker at a time: select it with the spec's `where`."""


@router.post("/alternatives", response_model=Alternatives, responses=CSV_REPLY)
async def compare_methods(call: RowReader, request: AlternativesRequest, as_csv: WantsCsv) -> Response:
    """The mixed model beside fixed effects, GEE and naive least squares, for the same terms and rows.

    Each method says what it estimates. One that fails reports its error, and the others still answer.
    """
    work = partial(_answer, project=call.project, request=request, as_csv=as_csv)
    answer = await call.service.compute_fits(work)
    if request.dataset_id is not None:
        call.audit_read(request.dataset_id)
    return answer.response()


def _answer(database: Database, project: str, request: AlternativesRequest, as_csv: bool) -> Answer:
    data = request.data or datasets.load_for(database, project, str(request.dataset_id), request)[1]
    return serialised(longmix.alternatives(data, request.spec), _estimate_rows if as_csv else None)


def _estimate_rows(reply: Fields) -> list[Fields]:
    """A row for each term and method that has an estimate."""
    return [
        {"term": term["term"], "method": entry["method"], **estimate, "converged": entry["converged"]}
        for term in reply["terms"]
        for entry in reply["methods"]
        if (estimate := term[entry["method"]])
    ]
