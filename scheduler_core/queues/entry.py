"""What a queue's worker does with our message: start the run's supervisor, and wait for it.

The supervisor is a fresh `flask` process. So a job behaves the same in any worker and any pool,
and the worker needs neither the database nor, with RQ, the app.
"""

import os
import subprocess
import sys
import tempfile
from typing import TYPE_CHECKING, Any

from flask import current_app, has_app_context

from scheduler_core.queues.worker_protocol import QUOTED_CHARACTERS, send_cancellation, split_result
from scheduler_core.settings import parse_launcher
from scheduler_core.system.command_line import launcher_command
from scheduler_core.system.processes import ProcessId

if TYPE_CHECKING:
    from scheduler_core.engine import Engine


class JobFailedError(Exception):
    """Raised in the worker, so that the queue too counts the job as failed."""


def run_from_rq(run_id: int, job_id: str) -> str:
    workers = [os.getpid()]
    # RQ sets this in the process that it forks for a job. The parent is the worker itself.
    if os.environ.get("RQ_JOB_ID") == job_id:
        workers.append(os.getppid())
    mount = current_app.extensions.get("scheduler") if has_app_context() else None
    return _run(mount.engine() if mount else None, run_id, job_id, workers)


def serve_celery(engine: "Engine", celery_app: Any) -> None:
    """Call in a Celery worker, before it starts its pool."""
    from scheduler_core.queues.celery_broker import register_task

    main = os.getpid()

    def run_from_celery(run_id: int, job_id: str) -> str:
        return _run(engine, run_id, job_id, [os.getpid(), main])

    register_task(celery_app, run_from_celery)


def _run(engine: "Engine | None", run_id: int, job_id: str, workers: list[int]) -> str:
    launcher, options = _how_to_start(engine)
    command = [*launcher, "schedule", "queue", "supervise"]
    command += [f"--worker={ProcessId.of(pid)}" for pid in workers]
    # A file and not a pipe, so that the supervisor outlives us and can record that we died.
    with tempfile.TemporaryFile() as printed:
        with subprocess.Popen(
            [*command, "--", str(run_id), job_id],
            stdin=subprocess.DEVNULL,
            stdout=printed,
            stderr=printed,
            start_new_session=True,
            **options,
        ) as supervisor:
            try:
                supervisor.wait()
            except BaseException as error:
                send_cancellation(printed.fileno(), _describe_cancellation(error))
                raise
        printed.seek(0)
        output, result = split_result(printed.read().decode(errors="replace"))
    if result is None:
        last_output = output.strip()[-QUOTED_CHARACTERS:]
        if engine:
            from scheduler_core.queues.receive import record_failed_boot

            record_failed_boot(engine, job_id, last_output or f"code {supervisor.returncode}")
        raise JobFailedError(
            f"the supervisor of run {run_id} ended with code {supervisor.returncode}\n{last_output}"
        )
    sys.stderr.write(output)
    if result.is_failure:
        raise JobFailedError(result.summary)
    return result.summary


def _describe_cancellation(interruption: BaseException) -> str:
    """A worker cancels a job by raising in it, so the exception is all that is known."""
    # The last is what a cold shutdown raises in Celery's solo pool.
    if isinstance(interruption, SystemExit | KeyboardInterrupt | NotImplementedError):
        return "a shutdown, a revoke or a lost connection to the broker"
    return type(interruption).__name__


def _how_to_start(engine: "Engine | None") -> tuple[list[str], dict[str, Any]]:
    """The arguments that come before `schedule`, and the options for `Popen`."""
    if engine:
        command, directory = engine.how_to_start()
        return command, {"cwd": directory, "env": engine.flask_command.environment(directory)}
    if launcher := parse_launcher(os.environ.get("SCHEDULE_LAUNCHER", "")):
        return launcher_command(launcher), {}
    named = os.environ.get("SCHEDULE_APP")
    return [sys.executable, "-m", "flask", *(["--app", named] if named else [])], {}
