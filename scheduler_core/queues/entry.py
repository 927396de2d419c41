"""What a queue's worker does with our message: hand the job to a supervisor, and wait for it.

The worker itself needs neither the database nor, with RQ, the app.
"""

import os
import sys
from typing import TYPE_CHECKING, Any

from flask import current_app, has_app_context

from scheduler_core.queues.job_supervisors import end_own_supervisors, hand_over
from scheduler_core.queues.worker_protocol import QUOTED_CHARACTERS, Job, split_result
from scheduler_core.system.processes import ProcessId

if TYPE_CHECKING:
    from scheduler_core.engine import Engine


class JobFailedError(Exception):
    """Raised in the worker, so that the queue too counts the job as failed."""


def run_from_rq(run_id: int, job_id: str) -> str:
    workers = [os.getpid()]
    # RQ sets this in the process that it forks for a job. The parent is the worker itself.
    if is_forked := os.environ.get("RQ_JOB_ID") == job_id:
        workers.append(os.getppid())
    mount = current_app.extensions.get("scheduler") if has_app_context() else None
    try:
        return _run(mount.engine() if mount else None, run_id, job_id, workers)
    finally:
        if is_forked:
            end_own_supervisors()


def serve_celery(engine: "Engine", celery_app: Any) -> None:
    """Call in a Celery worker, before it starts its pool."""
    from celery.signals import worker_process_shutdown

    from scheduler_core.queues.celery_broker import register_task

    main = os.getpid()

    def run_from_celery(run_id: int, job_id: str) -> str:
        return _run(engine, run_id, job_id, [os.getpid(), main])

    register_task(celery_app, run_from_celery)
    worker_process_shutdown.connect(end_own_supervisors)


def _run(engine: "Engine | None", run_id: int, job_id: str, workers: list[int]) -> str:
    job = Job(run_id, job_id, [str(ProcessId.of(pid)) for pid in workers])
    output, result = split_result(hand_over(engine, job))
    if result is None:
        last_output = output.strip()[-QUOTED_CHARACTERS:] or "it printed nothing"
        if engine:
            from scheduler_core.queues.receive import record_failed_boot

            record_failed_boot(engine, job_id, last_output)
        raise JobFailedError(f"the supervisor of run {run_id} ended with no result\n{last_output}")
    sys.stderr.write(output)
    if result.is_failure:
        raise JobFailedError(result.summary)
    return result.summary
