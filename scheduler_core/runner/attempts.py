"""The attempts of one run: its start, its timeout, its exit code and its retries."""

import os
import signal
from contextlib import suppress
from typing import Any

from scheduler_core.engine import Engine
from scheduler_core.errors import RefusedError
from scheduler_core.reasons import Cause, Outcome
from scheduler_core.runner.environment import RunEnvironment
from scheduler_core.runner.execute import execute_in_child
from scheduler_core.runner.run_writer import RunWriter, SupervisedRun
from scheduler_core.runner.spawn import (
    Child,
    ChildCall,
    PythonSpawner,
    start_interpreter,
    start_program,
    with_pipe,
)
from scheduler_core.runner.spool import Spool
from scheduler_core.runner.steps import Steps
from scheduler_core.runner.stopping import end_processes
from scheduler_core.runner.tee import Tee, open_output_files
from scheduler_core.system.processes import group_exists
from scheduler_core.timing.durations import format_duration

_DRAIN_SECONDS = 2.0
_LEFTOVERS_POLL_SECONDS = 0.25


class Attempts:
    def __init__(
        self, engine: Engine, python: PythonSpawner, writer: RunWriter, supervised: SupervisedRun
    ) -> None:
        self._engine = engine
        self._now = engine.clock.monotonic
        self._python = python
        self._writer = writer
        self._supervised = supervised
        self._task = supervised.task
        self._output_files: list[str] = []

    def run(self) -> Steps[Outcome]:
        supervised, task = self._supervised, self._task
        earlier: list[str] = []
        while not supervised.stop:
            outcome = yield from self._attempt(earlier)
            if outcome.status not in ("failed", "timed_out") or len(earlier) == task.retries:
                return outcome
            earlier.append(outcome.reason or outcome.status)
            if supervised.spool:
                supervised.spool.write_line(
                    f"[attempt {len(earlier)} of {task.retries + 1}: {outcome.reason}; "
                    f"trying again in {format_duration(task.retry_delay)}]"
                )
            retry_at = self._now() + task.retry_delay.total_seconds()
            while not supervised.stop and (left := retry_at - self._now()) > 0:
                yield left
        return supervised.stop

    def _attempt(self, earlier: list[str]) -> Steps[Outcome]:
        supervised, task = self._supervised, self._task
        if earlier:
            self._writer.save(supervised, attempts=list(earlier))
        try:
            env = RunEnvironment.of(task, supervised.run._replace(attempts=earlier))
            spool = self._open_spool()
            child, tee = self._launch(env, [spool.path, *self._output_files])
        except (OSError, ValueError, RefusedError) as error:
            return Cause.start_failed.outcome(error=self._engine.mask(str(error), task))
        self._writer.save(supervised, **self._start_record(child, spool))
        while supervised.unsaved:
            yield None
        if outcome := supervised.stop:
            child.cancel()
        else:
            child_call = ChildCall(execute_in_child, (task.name, env, supervised.run.job_id))
            child.release(None if task.kind == "exec" else child_call)
            outcome = yield from self._wait(child, tee, spool)
        if outcome:
            yield from end_processes(self._engine, child.id)
        while (code := child.poll()) is None:
            yield 0.001
        drain_by = self._now() + _DRAIN_SECONDS
        while not tee.is_drained() and self._now() < drain_by:
            yield 0.001
        if not tee.close():
            self._note("Some output could not be written. Is a disk full?")
        if code < 0 and supervised.stop and supervised.stop.status == "lost":
            # Killed together with its worker.
            return supervised.stop
        return outcome or outcome_of(code)

    def _open_spool(self) -> Spool:
        if self._supervised.spool is None:
            self._supervised.spool = Spool.for_run(self._supervised.run, self._engine.settings)
            self._output_files = list(open_output_files(self._task, self._note))
        return self._supervised.spool

    def _launch(self, env: RunEnvironment, paths: list[str]) -> tuple[Child, Tee]:
        if self._task.kind == "exec":
            piped = with_pipe(lambda sink: start_program(self._task.target, sink, env))
        elif variables := self._task.env:
            # The app reads its configuration at import, and a fork does not import it again.
            piped = with_pipe(lambda sink: start_interpreter(self._engine, sink, variables))
        else:
            piped = self._python.start_piped()
        try:
            if env.user:
                # So that the run can still open /dev/stdout.
                with suppress(OSError):
                    os.fchown(piped.output, env.user.pw_uid, -1)
            return piped.child, Tee(piped.output, paths)
        except OSError:
            piped.cancel()
            raise

    def _start_record(self, child: Child, spool: Spool) -> dict[str, Any]:
        now = self._engine.clock.now()
        return {
            "status": "running",
            "started_at": self._supervised.run.started_at or now,
            "process": str(child.id),
            "spool": spool.path,
            "deadline": now + self._task.timeout if self._task.timeout else None,
        }

    def _wait(self, child: Child, tee: Tee, spool: Spool) -> Steps[Outcome | None]:
        """Wait until its processes are gone. If they have to be stopped, returns the outcome."""
        timeout = self._task.timeout
        deadline = self._now() + timeout.total_seconds() if timeout else None
        look_at = 0.0
        while True:
            if child.poll() is not None and self._now() >= look_at:
                # What a shell put in the background is still this run's work.
                if not (group_exists(child.id.pid) and child.id.session()):
                    return None
                look_at = self._now() + _LEFTOVERS_POLL_SECONDS
            if self._supervised.stop:
                return self._supervised.stop
            if timeout and deadline and self._now() >= deadline:
                return Cause.timeout.outcome(limit=format_duration(timeout))
            tee.is_drained()
            spool.free_dropped_output()
            yield None

    def _note(self, text: str) -> None:
        self._writer.note(self._supervised.run, text)


def outcome_of(code: int) -> Outcome:
    if code == 0:
        return Outcome("succeeded", exit_code=0)
    if code > 0:
        return Cause.exit_code.outcome(code)
    # 128 plus the signal's number is how a shell reports it.
    return Cause.signal.outcome(128 - code, number=-code, name=signal.strsignal(-code))
