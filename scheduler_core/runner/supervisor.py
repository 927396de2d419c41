"""The supervisor: one loop that looks after all the runs of a tick, and runs no user code."""

import signal
import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import timedelta
from itertools import islice
from types import FrameType
from typing import Any, Self

from scheduler_core.engine import Engine
from scheduler_core.errors import StoreError, UnknownSchemaError
from scheduler_core.reasons import Cause, Outcome
from scheduler_core.runner.attempts import Attempt
from scheduler_core.runner.call_in_child import ChildCalls
from scheduler_core.runner.conditions import ask_conditions
from scheduler_core.runner.hooks import PendingHook, hooks_for
from scheduler_core.runner.run_writer import RunWriter
from scheduler_core.runner.spawn import PythonSpawner
from scheduler_core.runner.steps import Reporter, Steps, pause
from scheduler_core.runner.supervised_run import Answer, End, SupervisedRun
from scheduler_core.runner.turns import Finishing, Turns
from scheduler_core.store import runs
from scheduler_core.store.models import Run
from scheduler_core.system.processes import stop_signals

_SHORTEST_SLEEP, _LONGEST_SLEEP = 0.001, 0.1
_HEAD_START_SECONDS = 0.05
_QUICK_RUN_SECONDS = 1
_WAIT_FOR_DATABASE_SECONDS = 10
# With no run at work, it waits this long for a place. By then the next tick has come.
_IDLE_SECONDS = 65

SendJobs = Callable[["Supervisor", Sequence[Run]], Steps[None]]


class Supervisor:
    """Make it before the first transaction, enter it, give it work, then `wait()`.

    Without `send_jobs`, it belongs to a queue's worker, and runs its job itself.
    """

    def __init__(
        self, engine: Engine, reporter: Reporter, finisher: Finishing, send_jobs: SendJobs | None
    ) -> None:
        self.engine = engine
        self.reporter = reporter
        self.python = PythonSpawner(engine)
        self.child_calls = ChildCalls(engine, self.python, reporter)
        self.turns = Turns(engine, finisher, is_worker=send_jobs is None)
        self.writer = RunWriter(self.turns, reporter)
        self.end_listeners: list[Callable[[Run], None]] = []
        # The first error of its own work, as opposed to a run's. `wait` raises it at the end.
        self.failure: Exception | None = None
        self._send_jobs = send_jobs
        self._look_until = 0.0
        self._being_sent: set[int] = set()
        self._now = engine.clock.monotonic
        self._steps: list[Steps[None]] = []
        self._last_event_at = self._now()
        self._stop_at: float | None = None
        self._shutdown: Outcome | None = None

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            handlers: dict[int, Any] = dict.fromkeys(stop_signals(), self._on_signal)
            # With SIGCHLD ignored, exit codes would be thrown away.
            handlers[signal.SIGCHLD] = signal.SIG_DFL
            self.python.signal_handlers = {
                number: signal.signal(number, handler) for number, handler in handlers.items()
            }
        return self

    def __exit__(self, *_: object) -> None:
        self.python.cancel_spares()
        for number, handler in self.python.signal_handlers.items():
            signal.signal(number, handler)

    @property
    def is_shutting_down(self) -> bool:
        return self._stop_at is not None

    def start(self, steps: Steps[None]) -> None:
        self._steps.append(steps)
        self._last_event_at = self._now()

    def start_sending(self, sent: Sequence[Run], steps: Steps[None]) -> None:
        """For steps that give runs to a queue or to another supervisor."""

        def send() -> Steps[None]:
            try:
                yield from steps
            finally:
                self._being_sent -= ids

        ids = {run.id for run in sent}
        self._being_sent |= ids
        self.start(send())

    def note_failure(self, error: Exception) -> None:
        if isinstance(error, StoreError):
            self.find_own_runs()
        self.failure = self.failure or error

    def find_own_runs(self) -> None:
        """After a commit whose answer never came, some runs may be this supervisor's unawares."""

        def look() -> Steps[None]:
            while self._now() < self._look_until and not self.is_shutting_down:
                with suppress(StoreError):
                    with self.engine.store.read() as tx:
                        live = runs.live(tx)
                    self.supervise(r for r in live if r.waits_for and r.id not in self._being_sent)
                    break
                yield from pause(self.engine.clock, 1)
            self._look_until = 0

        if not self._look_until:
            self.start(look())
        self._look_until = self._now() + _WAIT_FOR_DATABASE_SECONDS

    def supervise(self, committed: Iterable[Run]) -> None:
        """Do what these rows call for, which this process has just written."""
        jobs = []
        for run in sorted(committed, key=lambda run: run.seniority):
            if not run.is_live:
                self.announce(run)
            elif run.supervisor != self.writer.supervisor or run.id in self.writer.live:
                continue
            elif run.waits_for == "broker":
                jobs.append(run)
            else:
                self._react(self.writer.add(self.engine.tasks.get_or_invalid(run.name), run))
        if jobs and self._send_jobs:
            self.start_sending(jobs, self._send_jobs(self, jobs))

    def announce(self, run: Run) -> None:
        """Report a run that has ended, a skip or a miss, and call its hooks and send its alerts."""
        self.reporter.recorded(run)
        if hooks := hooks_for(self.engine.app, self.engine.tasks.get(run.name), run):
            self.call_owed_hooks(run, hooks)
        for listener in self.end_listeners:
            listener(run)

    def call_owed_hooks(
        self, run: Run, hooks: Sequence[PendingHook], done: Sequence[str] = ()
    ) -> None:
        """Each one that has been called is noted, so that no later tick calls it again."""

        def call_all() -> Steps[None]:
            for hook in hooks:
                if hook.key not in done:
                    yield from self._call_hook(run, hook)
                    self.writer.note_hook(run, hook.key)
            self.writer.end_hooks(run)

        self.writer.begin_hooks(run, done)
        self.start(call_all())

    def let_runs_start(self) -> Steps[None]:
        """Wait a moment, so that other work does not delay the runs that are starting."""
        until = self._now() + _HEAD_START_SECONDS
        while self.writer.live and self._now() < until:
            yield None

    def wait(self) -> None:
        writer = self.writer
        while self._steps or writer.live or writer.has_unsaved:
            if self.is_shutting_down:
                # The signal may have gone to them too.
                self.python.cancel_spares()
            longest = self._advance()
            quiet = self._now() - self._last_event_at
            writer.lets_go = self.is_shutting_down or (quiet > _IDLE_SECONDS and self._is_idle())
            if (moved := writer.sync()) is not None:
                self._last_event_at = self._now()
                for supervised in moved:
                    self._react(supervised)
            elif self._steps or writer.live or writer.has_unsaved:
                # Soon after an event another is likely; in a long run hardly anything happens.
                self.engine.clock.sleep(max(0, min(longest, max(quiet / 10, _SHORTEST_SLEEP))))
            if self._stop_at is not None and self._now() >= self._stop_at:
                self._stop_everything(self._now() - self._stop_at)
            if isinstance(writer.outage, UnknownSchemaError) and not self._has_run_at_work():
                raise writer.outage
        if self.failure:
            raise self.failure

    def _advance(self) -> float:
        """Give every piece of work a turn. Returns how long the loop may then sleep."""
        longest = _LONGEST_SLEEP
        unfinished = []
        while self._steps:
            turn, self._steps = self._steps, []
            for steps in turn:
                try:
                    seconds = next(steps)
                except StopIteration:
                    continue
                except Exception as error:
                    # The runs need their supervisor, whatever else has failed.
                    self.note_failure(error)
                    continue
                longest = longest if seconds is None else min(longest, seconds)
                unfinished.append(steps)
        self._steps = unfinished
        return longest

    def _react(self, supervised: SupervisedRun) -> None:
        """To the state that was last committed."""
        run = supervised.run
        if supervised.is_busy:
            return
        if supervised.is_dropped:
            if supervised.spool:
                supervised.spool.discard()
            if supervised.ended_here or run.waits_for == "broker":
                self.supervise([run])
        elif run.waits_for == "start" and not supervised.unsaved:
            self._start_attempt(supervised)
        elif run.waits_for == "condition" and not supervised.unsaved:
            supervised.is_busy = True
            self.start(self._ask_conditions(supervised))

    def _ask_conditions(self, supervised: SupervisedRun) -> Steps[None]:
        skip = yield from ask_conditions(self.child_calls, supervised.run)
        self.writer.save(supervised, Answer(skip))
        supervised.is_busy = False
        if supervised.is_dropped:
            self._react(supervised)

    def _start_attempt(self, supervised: SupervisedRun) -> None:
        if supervised.task.can_be_forked:
            self.python.expect_one()
        supervised.is_busy = True
        self.start(self._attempt(supervised))

    def _attempt(self, supervised: SupervisedRun) -> Steps[None]:
        run = supervised.run
        before = [] if run.is_retry else hooks_for(self.engine.app, supervised.task, run)
        for hook in before:
            if not (supervised.stop or supervised.is_dropped):
                yield from self._call_hook(run, hook)
        began = self._now()
        yield from Attempt(self.engine, self.python, self.writer, supervised).run()
        supervised.is_busy = False
        if supervised.is_dropped:
            self._react(supervised)
        elif isinstance(supervised.unsaved, End):
            self._start_ahead(is_quick=self._now() - began < _QUICK_RUN_SECONDS)

    def _start_ahead(self, *, is_quick: bool) -> None:
        """Bring the next run to its gate, so that one commit frees a place and fills it."""
        waiting = (each for each in self.writer.live.values() if each.is_waiting)
        in_line = (each for each in waiting if each.run.waits_for == "place")
        following = next(in_line, None)
        if following is None or self.writer.lets_go:
            return
        if is_quick:
            later = islice(in_line, self.engine.settings.max_concurrent)
            self.python.expect_later(sum(each.task.can_be_forked for each in later))
        task, before = following.task, hooks_for(self.engine.app, following.task, following.run)
        # These would leave a trace, should the place or the lock go to another after all.
        if not (before or task.output_files or task.retries or following.run.is_deferred):
            self._start_attempt(following)

    def _call_hook(self, run: Run, hook: PendingHook) -> Steps[None]:
        reply = yield from self.child_calls.run(hook.function, hook.key, run)
        if reply.error:
            self.writer.note(run, f"{hook.label} failed: {reply.error}")

    def _has_run_at_work(self) -> bool:
        return any(each.working and each.is_busy for each in self.writer.live.values())

    def _is_idle(self) -> bool:
        """Whether only the runs of other supervisors keep it from ending."""
        waits = {each.run.waits_for for each in self.writer.live.values()}
        return "place" in waits and waits <= {"place", "lane"}

    def _on_signal(self, number: int, _frame: FrameType | None) -> None:
        is_graceful = number == signal.SIGTERM
        grace = self.engine.settings.shutdown_grace if is_graceful else timedelta(0)
        stop_at = self._now() + grace.total_seconds()
        if self._stop_at is None or stop_at < self._stop_at:
            self._stop_at = stop_at
            self._shutdown = Cause.shutdown.outcome(signal=signal.Signals(number).name)
            if self.turns.is_worker:
                # A service manager may signal the whole of the worker's unit.
                self._shutdown = Cause.worker_shutdown.outcome(host=self.engine.settings.host)

    def _stop_everything(self, overdue: float) -> None:
        for supervised in self.writer.live.values():
            supervised.stop = supervised.stop or self._shutdown
        limit = self.engine.settings.stop_grace.total_seconds() + _WAIT_FOR_DATABASE_SECONDS
        if self.writer.outage and overdue > limit:
            raise self.writer.outage
