"""Probes and metrics."""

from typing import Literal

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.responses import PlainTextResponse

from longmix.schemas.base import Reply
from longmix_service.api.calls import Monitor
from longmix_service.api.metrics import DatabaseMetrics
from longmix_service.api.service import Service
from longmix_service.store import processes

router = APIRouter(tags=["operations"])


class Health(Reply):
    status: Literal["ok"] = "ok"


class Readiness(Health):
    workers: int
    """Workers that are alive. With none, fits are accepted and wait."""


@router.get("/health/live")
async def check_liveness() -> Health:
    """Answers whenever the process does. It touches nothing else."""
    return Health()


@router.get("/health/ready")
def check_readiness(request: Request) -> Readiness:
    """Answers 503 while the database cannot be reached."""
    service: Service = request.app.state.service
    with service.database.read() as connection:
        return Readiness(workers=len(processes.alive(connection, "worker", service.settings.worker_timeout_seconds)))


@router.get("/metrics", response_class=PlainTextResponse)
def get_metrics(call: Monitor) -> Response:
    """Queue depth, running times and failures over all projects and workers, for Prometheus."""
    metrics = DatabaseMetrics(call.database, call.service.settings.worker_timeout_seconds)
    return Response(generate_latest(metrics), media_type=CONTENT_TYPE_LATEST)
