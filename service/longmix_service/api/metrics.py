"""Prometheus metrics. They are read from the database, so any API process reports for all workers."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import get_args

import sqlalchemy as sa
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from longmix_service.documents import UNFINISHED, JobKind
from longmix_service.store import processes
from longmix_service.store.database import Database
from longmix_service.store.jobs import BUCKET_SECONDS
from longmix_service.store.resources import Record
from longmix_service.store.tables import job_totals, jobs


class DatabaseMetrics(Collector):
    def __init__(self, database: Database, worker_timeout: int) -> None:
        self._database = database
        self._worker_timeout = worker_timeout

    def collect(self) -> Iterator[Metric]:
        by_status = sa.select(jobs.c.status, sa.func.count()).where(jobs.c.status.in_(UNFINISHED)).group_by("status")
        with self._database.read() as connection:
            waiting = dict(connection.execute(by_status).tuples().all())
            totals = connection.execute(job_totals.select()).all()
            workers = processes.alive(connection, "worker", self._worker_timeout)
        yield GaugeMetricFamily("longmix_queue_depth", "Jobs that wait for a worker.", waiting.get("queued", 0))
        yield GaugeMetricFamily(
            "longmix_jobs_running", "Jobs that have started and not ended.", waiting.get("running", 0)
        )
        yield GaugeMetricFamily("longmix_workers", "Workers with a recent heartbeat.", len(workers))
        yield from _outcomes(totals)
        yield _times(totals)


def _outcomes(totals: Sequence[Record]) -> Iterator[Metric]:
    counts: Counter[tuple[str, str]] = Counter()
    for row in totals:
        counts[row.kind, row.outcome] += row.jobs
    ended = CounterMetricFamily(
        "longmix_jobs_ended", "Jobs that succeeded or were cancelled.", labels=["kind", "status"]
    )
    failed = CounterMetricFamily(
        "longmix_job_failures", "Jobs that failed, by the error's code.", labels=["kind", "code"]
    )
    for (kind, outcome), count in sorted(counts.items()):
        (ended if outcome in ("succeeded", "cancelled") else failed).add_metric([kind, outcome], count)
    yield from (ended, failed)


def _times(totals: Sequence[Record]) -> Metric:
    times = HistogramMetricFamily("longmix_job_seconds", "Time from a job's start to its success.", labels=["kind"])
    edges = [*(str(float(edge)) for edge in BUCKET_SECONDS), "+Inf"]
    for kind in get_args(JobKind):
        rows = {row.bucket: row for row in totals if (row.kind, row.outcome) == (kind, "succeeded")}
        counts = accumulate(rows[bucket].jobs if bucket in rows else 0 for bucket in range(len(edges)))
        times.add_metric([kind], list(zip(edges, counts, strict=True)), sum(row.seconds for row in rows.values()))
    return times
