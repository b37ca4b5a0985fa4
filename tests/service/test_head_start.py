"""A task that is begun early is run once, and only by a worker that has nothing else to do."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Event

import pytest

from longmix_service.jobs.head_start import HeadStart
from longmix_service.jobs.queue import Lane
from longmix_service.store.jobs import TaskId
from tests.service.live import eventually

FIRST, SECOND = TaskId("first", 0), TaskId("second", 0)


@pytest.fixture
def worker():
    started, may_end = [], Event()

    def run(task_id, lane):
        started.append(task_id)
        may_end.wait()
        return Lane.LONG

    with closing(HeadStart(run)) as head_start:
        yield head_start, started, may_end
        may_end.set()


def test_a_delivery_takes_over_the_early_attempt_and_its_outcome(worker):
    head_start, started, may_end = worker
    head_start.offer(FIRST)
    head_start.offer(SECOND)
    may_end.set()
    assert head_start.run(FIRST, Lane.QUICK) is Lane.LONG
    assert started == [FIRST]
    head_start.run(FIRST, Lane.LONG)
    assert started == [FIRST, FIRST]


def test_a_task_that_was_delivered_first_is_not_begun_again(worker):
    head_start, started, may_end = worker
    with ThreadPoolExecutor(1) as queue:
        queue.submit(head_start.run, FIRST, Lane.QUICK)
        eventually(lambda: started)
        head_start.offer(FIRST)
        may_end.set()
    head_start.close()
    assert started == [FIRST]
