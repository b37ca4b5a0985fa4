"""Queueing, following, cancelling and deleting fits."""

from functools import partial
from typing import Annotated

from anyio.to_thread import run_sync
from fastapi import Query, Response

from longmix_service.api.calls import AggregateReader, IdempotencyKey, Limit, Offset, Wait, Writer, data_router
from longmix_service.api.jobs import ENDED, accepted, cancel
from longmix_service.documents import FitDocument, FitList, FitRequest, JobStatus
from longmix_service.jobs.submit import submit_fit
from longmix_service.store import deletion, job_documents

router = data_router("fits")


@router.post("/fits", status_code=202, responses={200: {"model": FitDocument, **ENDED}})
async def create_fit(
    call: Writer, request: FitRequest, wait: Wait, response: Response, key: IdempotencyKey = None
) -> FitDocument:
    """Check a spec against its data, and queue the fit. Once accepted, it survives a restart.

    With `Prefer: wait=30`, the reply comes as soon as the fit ends and holds the model.
    """
    fit_id = await run_sync(submit_fit, call.service.backend, await call.creation(key), request)
    return await accepted(call, response, "fits", fit_id, job_documents.fit, wait)


@router.get("/fits")
def list_fits(
    call: AggregateReader,
    dataset_id: Annotated[str | None, Query(description="Only the fits of this dataset.")] = None,
    status: Annotated[JobStatus | None, Query(description="Only the fits in this state.")] = None,
    limit: Limit = 100,
    offset: Offset = 0,
) -> FitList:
    """The project's fits, newest first."""
    return call.shown(job_documents.fit_page(call.database, call.project, dataset_id, status, limit, offset))


@router.get("/fits/{fit_id}")
async def get_fit(call: AggregateReader, fit_id: str, wait: Wait) -> FitDocument:
    """A fit's status and progress and, once it has ended, its model or its error."""
    read = partial(job_documents.fit, call.database, call.project, fit_id)
    return call.shown(await call.service.await_job(fit_id, read, wait))


@router.post("/fits/{fit_id}/cancel")
def cancel_fit(call: Writer, fit_id: str) -> FitDocument:
    """Stop a queued or running fit. One that has ended stays as it is."""
    cancel(call, fit_id, "fit")
    return job_documents.fit(call.database, call.project, fit_id)


@router.delete("/fits/{fit_id}", status_code=204)
def delete_fit(
    call: Writer, fit_id: str, cascade: Annotated[bool, Query(description="Also delete its models.")] = False
) -> None:
    """Delete a fit, stopping it if need be. Its models stay unless `cascade` is true."""
    with call.service.deleting() as connection:
        deletion.delete_job(connection, call.caller, fit_id, "fit", with_models=cascade)
