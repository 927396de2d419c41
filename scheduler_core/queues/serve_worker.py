"""In a job's supervisor: which of its worker's jobs it takes before it makes way for another.

It takes those that were already waiting when it started, until that minute ends. So no job gets
code or definitions that are older than those of the tick that sent it, and a burst of jobs costs
one start of the app.
"""

import os
import socket
import sys
from contextlib import suppress
from datetime import timedelta
from functools import cached_property, partial

from scheduler_core.clock import minute_of
from scheduler_core.engine import Engine
from scheduler_core.errors import StoreError
from scheduler_core.queues.receive import supervise_job
from scheduler_core.queues.worker_protocol import Job, Offer, receive_job, send_result
from scheduler_core.runner.steps import Reporter
from scheduler_core.runner.supervisor import Supervisor
from scheduler_core.runs.finish import new_supervisor
from scheduler_core.store import runs
from scheduler_core.system.closing import hang_up
from scheduler_core.system.processes import own_age

# By then, other workers have taken the rest.
_IDLE_SECONDS = 3
# Few, as other workers may take the jobs that they are for.
_FORKS_AHEAD = 7


def serve_worker(engine: Engine, reporter: Reporter) -> None:
    with new_supervisor(engine, reporter, send_jobs=None) as supervisor, _take_line() as line:
        burst = _Burst(supervisor)
        offer = receive_job(line)
        while offer and (offer.is_first or burst.has(offer.job)):
            if not offer.is_first:
                burst.prepare_for_more()
            with offer.accepted():
                send_result(supervise_job(supervisor, offer.job, on_stop=partial(_close, line)))
                if burst.is_over_after(offer.job):
                    # Before the worker goes on, so that it need not be turned down.
                    _close(line)
            offer = _next_offer(line)
        _close(line)
        if offer:
            offer.decline()


def serve_one(engine: Engine, reporter: Reporter, job: Job) -> None:
    """For a worker that names the job on the command line, and waits for this process."""
    with new_supervisor(engine, reporter, send_jobs=None) as supervisor:
        send_result(supervise_job(supervisor, job, on_stop=lambda: None))


class _Burst:
    def __init__(self, supervisor: Supervisor) -> None:
        self._supervisor, self._engine = supervisor, supervisor.engine
        self._minute = minute_of(self._engine.process_start())

    def has(self, job: Job) -> bool:
        return self._is_in_time() and job.job_id in self._waiting

    def is_over_after(self, job: Job) -> bool:
        if not self._is_in_time():
            return True
        self._waiting.discard(job.job_id)
        return not self._waiting

    def prepare_for_more(self) -> None:
        """Do once what each job's process would do for itself."""
        self._supervisor.python.expect_later(min(len(self._waiting) - 1, _FORKS_AHEAD))
        if "celery" in sys.modules:
            from scheduler_core.runner.celery_task import preload

            preload()

    def _is_in_time(self) -> bool:
        is_same_minute = minute_of(self._engine.clock.now()) == self._minute
        return is_same_minute and not self._supervisor.is_shutting_down

    @cached_property
    def _waiting(self) -> set[str]:
        with suppress(StoreError), self._engine.store.read() as tx:
            started = tx.now - timedelta(seconds=own_age())
            untaken = (run for run in runs.live(tx) if run.is_untaken_job)
            return {str(run.job_id) for run in untaken if run.asked_at and run.asked_at <= started}
        return set()


def _next_offer(line: socket.socket) -> Offer | None:
    # It may time out, or be closed.
    with suppress(OSError):
        line.settimeout(_IDLE_SECONDS)
        return receive_job(line)
    return None


def _close(line: socket.socket) -> None:
    """The worker gives a job that is still unread to another, so it must not be read later."""
    hang_up(line)
    line.close()


def _take_line() -> socket.socket:
    """Moved off standard input, so that no process which it starts inherits it."""
    line = socket.socket(fileno=os.dup(0))
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
    return line
