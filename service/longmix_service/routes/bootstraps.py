"""Parametric bootstraps, which are queued as fits are."""

from collections.abc import Iterator
from functools import partial

from anyio.to_thread import run_sync
from fastapi import Response

from longmix.schemas.inference import BootstrapRequest
from longmix_service.api.calls import AggregateReader, IdempotencyKey, Limit, ModelId, Offset, Wait, Writer, data_router
from longmix_service.api.jobs import ENDED, accepted, cancel
from longmix_service.api.questions import serialised
from longmix_service.api.spreadsheets import CSV_REPLY, Fields, WantsCsv
from longmix_service.documents import BootstrapDocument, BootstrapList, BootstrapOrder
from longmix_service.jobs.submit import submit_bootstrap
from longmix_service.problems import ProblemError
from longmix_service.store import deletion, job_documents

router = data_router("bootstraps")


@router.post("/models/{model_id}/bootstraps", status_code=202, responses={200: {"model": BootstrapDocument, **ENDED}})
async def create_bootstrap(
    call: Writer,
    model_id: ModelId,
    request: BootstrapRequest,
    wait: Wait,
    response: Response,
    key: IdempotencyKey = None,
) -> BootstrapDocument:
    """Queue a seeded bootstrap: intervals for variance components and ICC, or a test `against` a smaller model."""
    order = BootstrapOrder(model_id=model_id, request=request)
    job_id = await run_sync(submit_bootstrap, call.service.backend, await call.creation(key), order)
    return await accepted(call, response, "bootstraps", job_id, job_documents.bootstrap, wait)


@router.get("/bootstraps")
def list_bootstraps(call: AggregateReader, limit: Limit = 100, offset: Offset = 0) -> BootstrapList:
    """The project's bootstraps, newest first."""
    return call.shown(job_documents.bootstrap_page(call.database, call.project, limit, offset))


@router.get("/bootstraps/{bootstrap_id}", response_model=BootstrapDocument, responses=CSV_REPLY)
async def get_bootstrap(call: AggregateReader, bootstrap_id: str, wait: Wait, as_csv: WantsCsv) -> Response:
    """A bootstrap's status and progress and, once it has ended, its result or its error. As CSV, its intervals."""
    read = partial(job_documents.bootstrap, call.database, call.project, bootstrap_id)
    job = call.shown(await call.service.await_job(bootstrap_id, read, wait))
    return serialised(job, _result_rows if as_csv else None).response()


@router.post("/bootstraps/{bootstrap_id}/cancel")
def cancel_bootstrap(call: Writer, bootstrap_id: str) -> BootstrapDocument:
    """Stop a queued or running bootstrap. One that has ended stays as it is."""
    cancel(call, bootstrap_id, "bootstrap")
    return job_documents.bootstrap(call.database, call.project, bootstrap_id)


@router.delete("/bootstraps/{bootstrap_id}", status_code=204)
def delete_bootstrap(call: Writer, bootstrap_id: str) -> None:
    """Delete a bootstrap, stopping it if need be."""
    with call.service.deleting() as connection:
        deletion.delete_job(connection, call.caller, bootstrap_id, "bootstrap", with_models=False)


def _result_rows(job: Fields) -> Iterator[Fields]:
    if job["result"] is None:
        raise ProblemError(409, "not_succeeded", f"The bootstrap is {job['status']}, so it has no table.")
    yield from job["result"]["intervals"] or [job["result"]["test"]]
