"""One attempt of a run: its start, its timeout, its exit code, and whether another follows."""

import errno
import os
import signal
from contextlib import suppress

from scheduler_core.engine import Engine
from scheduler_core.errors import RefusedError
from scheduler_core.reasons import Cause, Outcome
from scheduler_core.runner.call_in_child import describe_error
from scheduler_core.runner.environment import RunEnvironment
from scheduler_core.runner.error_file import ErrorFile
from scheduler_core.runner.execute import execute_in_child
from scheduler_core.runner.run_writer import RunWriter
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
from scheduler_core.runner.supervised_run import End, Postpone, Step, SupervisedRun
from scheduler_core.runner.tee import Tee, open_output_files
from scheduler_core.store.transitions import Start
from scheduler_core.system.processes import group_exists
from scheduler_core.timing.durations import format_duration

_DRAIN_SECONDS = 2.0
_LEFTOVERS_POLL_SECONDS = 0.25
# However often a task reports, the database gets no more writes than this.
_FIRST_PROGRESS_SECONDS, _PROGRESS_SECONDS = 0.3, 1.0
# The host is short of disk space, memory, processes or descriptors, which is no fault of the task.
_SHORTAGES = (errno.ENOSPC, errno.EDQUOT, errno.ENOMEM, errno.EAGAIN, errno.EMFILE, errno.ENFILE)


class Attempt:
    def __init__(
        self, engine: Engine, python: PythonSpawner, writer: RunWriter, supervised: SupervisedRun
    ) -> None:
        self._engine = engine
        self._now = engine.clock.monotonic
        self._python = python
        self._writer = writer
        self._supervised = supervised
        self._task = supervised.task
        self._child: Child | None = None

    def run(self) -> Steps[None]:
        """Whatever goes wrong in here ends this run, and no other."""
        try:
            step = yield from self._start_and_wait()
        except Exception as error:
            if self._child:
                yield from end_processes(self._engine, self._child.id)
            outcome = Cause.internal_error.outcome(error=describe_error(self._engine, error))
            step = End(outcome, self._engine.clock.now())
        self._writer.save(self._supervised, step)

    def _start_and_wait(self) -> Steps[Step | None]:
        """None if it did not start. The writer then ends it, or leaves it to another."""
        supervised, task = self._supervised, self._task
        if supervised.stop or supervised.is_dropped:
            return None
        if task.error:
            return End(Cause.start_failed.outcome(error=task.error), self._engine.clock.now())
        try:
            env = RunEnvironment.of(task, supervised.run)
            spool = self._open_spool()
            if supervised.run.is_retry:
                spool.forget_progress()
            child, tee = self._launch(env, [spool.path, *supervised.output_files])
        except (OSError, ValueError, RefusedError) as error:
            outcome = Cause.start_failed.outcome(error=self._engine.mask(str(error), task))
            is_passing = getattr(error, "errno", None) in _SHORTAGES
            if is_passing and not supervised.run.is_test_run:
                self._note(f"It {outcome.reason}. The next tick tries again.")
                return Postpone(str(outcome.reason))
            return self._ended(outcome)
        self._child = child
        self._writer.save(supervised, Start(str(child.id), spool.path, task.timeout))
        while supervised.unsaved:
            yield None
        if not supervised.working:
            child.cancel()
            yield from end_processes(self._engine, child.id)
            yield from self._reap(child, tee)
            return None
        child_call = ChildCall.of(self._engine, execute_in_child, supervised.run, env, spool.path)
        child.release(None if task.kind == "exec" else child_call)
        if stop := (yield from self._wait(child, tee, spool)):
            yield from end_processes(self._engine, child.id)
        code = yield from self._reap(child, tee)
        spool.read_progress()
        if code < 0 and supervised.stop and supervised.stop.status == "lost":
            # Killed together with its worker.
            stop = supervised.stop
        outcome = outcome_of(code, ErrorFile(spool.path).take() if code else None)
        return self._ended(stop or outcome)

    def _ended(self, outcome: Outcome) -> End:
        run, task, spool = self._supervised.run, self._task, self._supervised.spool
        if outcome.status not in ("failed", "timed_out") or run.attempt > task.retries:
            return End(outcome, self._engine.clock.now())
        if spool:
            spool.write_line(
                f"[attempt {run.attempt} of {task.retries + 1}: {outcome.reason}; "
                f"trying again in {format_duration(task.retry_delay)}]"
            )
        attempts = [*(run.attempts or ()), outcome.reason or outcome.status]
        return End(outcome, self._engine.clock.now(), attempts)

    def _reap(self, child: Child, tee: Tee) -> Steps[int]:
        while (code := child.poll()) is None:
            yield 0.001
        drain_by = self._now() + _DRAIN_SECONDS
        while not tee.is_drained() and self._now() < drain_by:
            yield 0.001
        if not tee.close():
            self._note("Some output could not be written. Is a disk full?")
        return code

    def _open_spool(self) -> Spool:
        supervised = self._supervised
        if supervised.spool is None:
            supervised.spool = Spool.for_run(supervised.run, self._engine.settings)
            files = open_output_files(self._task, self._note, keeps=supervised.run.is_retry)
            supervised.output_files = tuple(files)
        return supervised.spool

    def _launch(self, env: RunEnvironment, paths: list[str]) -> tuple[Child, Tee]:
        if self._task.kind == "exec":
            options = env.popen_arguments(self._python.inherited)
            piped = with_pipe(lambda sink: start_program(self._task.target, sink, options))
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
            piped.discard()
            raise

    def _wait(self, child: Child, tee: Tee, spool: Spool) -> Steps[Outcome | None]:
        """Wait until its processes are gone. If they have to be stopped, returns the outcome."""
        timeout = self._task.timeout
        deadline = self._now() + timeout.total_seconds() if timeout else None
        look_at, read_at = 0.0, self._now() + _FIRST_PROGRESS_SECONDS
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
            if self._now() >= read_at:
                spool.read_progress()
                read_at = self._now() + _PROGRESS_SECONDS
            tee.is_drained()
            spool.free_dropped_output()
            yield None

    def _note(self, text: str) -> None:
        self._writer.note(self._supervised.run, text)


def outcome_of(code: int, error: str | None = None) -> Outcome:
    if code == 0:
        return Outcome("succeeded", exit_code=0)
    if code > 0:
        return Cause.error.outcome(code, error=error) if error else Cause.exit_code.outcome(code)
    # 128 plus the signal's number is how a shell reports it.
    return Cause.signal.outcome(128 - code, number=-code, name=signal.strsignal(-code))
