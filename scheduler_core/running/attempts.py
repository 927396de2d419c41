"""The attempts of one run: start, wait, time out, stop, try again."""

import os
import signal
from contextlib import suppress
from typing import Any

from scheduler_core.errors import RefusedError
from scheduler_core.running.launcher import (
    Child,
    PythonLauncher,
    start_interpreter,
    start_program,
    with_pipe,
)
from scheduler_core.running.perform import perform_order
from scheduler_core.running.processes import group_exists
from scheduler_core.running.recorder import Ending, Recorder, Watch
from scheduler_core.running.relay import Relay, open_output_files
from scheduler_core.running.runtime import Order, Runtime, Steps
from scheduler_core.running.spool import Spool
from scheduler_core.running.stopping import end_processes
from scheduler_core.running.surroundings import Surroundings
from scheduler_core.timing.durations import format_duration

_DRAIN_SECONDS = 2.0
_LOOK_FOR_LEFTOVERS_SECONDS = 0.25


class Attempts:
    def __init__(
        self, runtime: Runtime, python: PythonLauncher, recorder: Recorder, watch: Watch
    ) -> None:
        self._runtime = runtime
        self._now = runtime.clock.monotonic
        self._python = python
        self._recorder = recorder
        self._watch = watch
        self._task = watch.task
        self._output_files: list[str] = []

    def run(self) -> Steps[Ending]:
        watch, task = self._watch, self._task
        earlier: list[str] = []
        while not watch.stop:
            ending = yield from self._attempt(earlier)
            if ending.status not in ("failed", "timed_out") or len(earlier) == task.retries:
                return ending
            earlier.append(ending.reason or ending.status)
            if watch.spool:
                watch.spool.write_line(
                    f"[attempt {len(earlier)} of {task.retries + 1}: {ending.reason}; "
                    f"trying again in {format_duration(task.retry_delay)}]"
                )
            retry_at = self._now() + task.retry_delay.total_seconds()
            while not watch.stop and (left := retry_at - self._now()) > 0:
                yield left
        return watch.stop

    def _attempt(self, earlier: list[str]) -> Steps[Ending]:
        watch, task = self._watch, self._task
        if earlier:
            self._recorder.save(watch, attempts=list(earlier))
        try:
            around = Surroundings.of(task, watch.run._replace(attempts=earlier))
            spool = self._open_spool()
            child, relay = self._launch(around, [spool.path, *self._output_files])
        except (OSError, ValueError, RefusedError) as error:
            return Ending("failed", f"could not start: {error}")
        self._recorder.save(watch, **self._start_record(child, spool))
        while watch.unsaved:
            yield None
        if ending := watch.stop:
            child.dismiss()
        else:
            order = Order(perform_order, (task.name, around, watch.run.job_id))
            child.release(None if task.kind == "exec" else order)
            ending = yield from self._wait(child, relay, spool)
        if ending:
            yield from end_processes(self._runtime, child.id)
        while (code := child.poll()) is None:
            yield 0.001
        drain_by = self._now() + _DRAIN_SECONDS
        while not relay.is_drained() and self._now() < drain_by:
            yield 0.001
        if not relay.close():
            self._note("Some output could not be written. Is a disk full?")
        if code < 0 and watch.stop and watch.stop.status == "lost":
            # Killed together with its worker.
            return watch.stop
        return ending or ending_of(code)

    def _open_spool(self) -> Spool:
        if self._watch.spool is None:
            self._watch.spool = Spool.for_run(self._watch.run, self._runtime.settings)
            self._output_files = list(open_output_files(self._task, self._note))
        return self._watch.spool

    def _launch(self, around: Surroundings, paths: list[str]) -> tuple[Child, Relay]:
        if self._task.kind == "exec":
            piped = with_pipe(lambda sink: start_program(self._task.target, sink, around))
        elif env := self._task.env:
            # The app reads its configuration at import, which a fork has behind it.
            piped = with_pipe(lambda sink: start_interpreter(self._runtime, sink, env))
        else:
            piped = self._python.start_piped()
        try:
            if around.user:
                # So that the run can still open /dev/stdout.
                with suppress(OSError):
                    os.fchown(piped.output, around.user.pw_uid, -1)
            return piped.child, Relay(piped.output, paths)
        except OSError:
            piped.dismiss()
            raise

    def _start_record(self, child: Child, spool: Spool) -> dict[str, Any]:
        now = self._runtime.clock.now()
        return {
            "status": "running",
            "started_at": self._watch.run.started_at or now,
            "process": str(child.id),
            "spool": spool.path,
            "deadline": now + self._task.timeout if self._task.timeout else None,
        }

    def _wait(self, child: Child, relay: Relay, spool: Spool) -> Steps[Ending | None]:
        """Until its processes are gone, or it has to be ended; then returns why."""
        timeout = self._task.timeout
        deadline = self._now() + timeout.total_seconds() if timeout else None
        look_at = 0.0
        while True:
            if child.poll() is not None and self._now() >= look_at:
                # What a shell put in the background is still this run's work.
                if not (group_exists(child.id.pid) and child.id.session()):
                    return None
                look_at = self._now() + _LOOK_FOR_LEFTOVERS_SECONDS
            if self._watch.stop:
                return self._watch.stop
            if timeout and deadline and self._now() >= deadline:
                return Ending("timed_out", f"timed out after {format_duration(timeout)}")
            relay.is_drained()
            spool.free_middle()
            yield None

    def _note(self, text: str) -> None:
        self._recorder.note(self._watch.run, text)


def ending_of(code: int) -> Ending:
    if code == 0:
        return Ending("succeeded", None, 0)
    if code > 0:
        return Ending("failed", f"exit code {code}", code)
    # 128 plus the signal's number is how a shell reports it.
    return Ending("failed", f"killed by signal {-code} ({signal.strsignal(-code)})", 128 - code)
