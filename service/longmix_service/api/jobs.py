"""What the routes of fits and of bootstraps share."""

from collections.abc import Callable
from functools import partial

from fastapi import Response

from longmix_service.api.calls import Call
from longmix_service.api.service import Job
from longmix_service.documents import UNFINISHED, JobName
from longmix_service.store import jobs
from longmix_service.store.database import Database

ENDED = {"description": "The job ended within the time given in `Prefer: wait`."}


async def accepted(
    call: Call, response: Response, collection: str, job_id: str, read: Callable[[Database, str, str], Job], wait: int
) -> Job:
    job = await call.service.await_job(job_id, partial(read, call.database, call.project, job_id), wait, is_new=True)
    response.headers["Location"] = f"/v1/{collection}/{job_id}"
    if wait and job.status not in UNFINISHED:
        response.status_code = 200
    return job


def cancel(call: Call, job_id: str, name: JobName) -> None:
    with call.database.write() as connection:
        jobs.cancel(connection, call.caller, job_id, name)
    call.service.backend.signals.send(job_id)
