"""Queueing, following, cancelling and deleting fits."""

from functools import partial
from typing import Annotated

from anyio.to_thread import run_sync
from fastapi import Query, Response

from longmix.tables.table import Table
from longmix_service.api.calls import AggregateReader, IdempotencyKey, Limit, Offset, Wait, Writer, data_router
from longmix_service.documents import FIT_KINDS, UNFINISHED, FitDocument, FitList, FitOrder, FitRequest, JobStatus
from longmix_service.jobs.submit import submit_fit
from longmix_service.store import datasets, deletion, job_documents, jobs

router = data_router("fits")


@router.post("/fits", status_code=202, responses={200: {"model": FitDocument, "description": "The fit has ended."}})
async def create_fit(
    call: Writer, request: FitRequest, wait: Wait, response: Response, key: IdempotencyKey = None
) -> FitDocument:
    """Check a spec against its data, and queue the fit. Once accepted, it survives a restart.

    With `Prefer: wait=30`, the reply comes as soon as the fit ends and holds the model.
    """
    service, creation = call.service, await call.creation(key)

    def submit() -> str:
        source = (
            datasets.pack(Table.from_rows(request.data), "inline data") if request.data else str(request.dataset_id)
        )
        order = FitOrder(spec=request.spec, by=request.by)
        fit_id, lane = submit_fit(call.database, creation, order, source, service.settings.max_queued_jobs)
        service.signals.send(lane)
        return fit_id

    fit_id = await run_sync(submit)
    fit = await service.await_job(fit_id, partial(job_documents.fit, call.database, call.project, fit_id), wait)
    response.headers["Location"] = f"/v1/fits/{fit_id}"
    if fit.status not in UNFINISHED and wait:
        response.status_code = 200
    return fit


@router.get("/fits")
def list_fits(
    call: AggregateReader,
    dataset_id: Annotated[str | None, Query(description="Only the fits of this dataset.")] = None,
    status: Annotated[JobStatus | None, Query(description="Only the fits in this state.")] = None,
    limit: Limit = 100,
    offset: Offset = 0,
) -> FitList:
    """The project's fits, newest first."""
    page = job_documents.fit_page(call.database, call.project, dataset_id, status, limit, offset)
    return FitList(total=page.total, fits=[call.shown(fit) for fit in page.fits])


@router.get("/fits/{fit_id}")
async def get_fit(call: AggregateReader, fit_id: str, wait: Wait) -> FitDocument:
    """A fit's status and progress and, once it has ended, its model or its error."""
    read = partial(job_documents.fit, call.database, call.project, fit_id)
    return call.shown(await call.service.await_job(fit_id, read, wait))


@router.post("/fits/{fit_id}/cancel")
def cancel_fit(call: Writer, fit_id: str) -> FitDocument:
    """Stop a queued or running fit. One that has ended stays as it is."""
    jobs.cancel(call.database, call.caller, fit_id, FIT_KINDS, "fit")
    call.service.signals.send(fit_id)
    return job_documents.fit(call.database, call.project, fit_id)


@router.delete("/fits/{fit_id}", status_code=204)
def delete_fit(call: Writer, fit_id: str) -> None:
    """Delete a fit, stopping it if need be. Its models stay."""
    with call.service.deleting() as connection:
        deletion.delete_job(connection, call.caller, fit_id, FIT_KINDS, "fit")
