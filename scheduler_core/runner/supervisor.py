"""The supervisor: one loop that looks after all the runs of a tick, and runs no user code.

It applies the concurrency cap, keeps each lane in order, and shuts down on a signal.
"""

import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from datetime import timedelta
from types import FrameType
from typing import Any, Self

from scheduler_core.definition.task import Task
from scheduler_core.engine import Engine
from scheduler_core.reasons import Cause, Outcome
from scheduler_core.runner.attempts import Attempts
from scheduler_core.runner.call_in_child import ChildCalls
from scheduler_core.runner.hooks import hooks_for
from scheduler_core.runner.run_writer import RunWriter, SupervisedRun
from scheduler_core.runner.spawn import PythonSpawner
from scheduler_core.runner.steps import Reporter, Steps
from scheduler_core.store.models import Run
from scheduler_core.system.processes import stop_signals

_SHORTEST_SLEEP, _LONGEST_SLEEP = 0.001, 0.1
_HEAD_START_SECONDS = 0.05
_WAIT_FOR_DATABASE_SECONDS = 10


class Supervisor:
    """Make it before the first transaction, enter it, give it work, then `wait()`."""

    def __init__(self, engine: Engine, reporter: Reporter) -> None:
        self.engine = engine
        self.reporter = reporter
        self.python = PythonSpawner(engine)
        self.child_calls = ChildCalls(engine, self.python, reporter)
        self.writer = RunWriter(engine, reporter)
        self.end_listeners: list[Callable[[Run], None]] = []
        self._now = engine.clock.monotonic
        self._steps: list[Steps[None]] = []
        self._waiting_lanes: deque[Sequence[SupervisedRun]] = deque()
        self._free_places = engine.settings.max_concurrent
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

    def supervise(self, claimed: Iterable[tuple[Task, Run]]) -> list[SupervisedRun]:
        """Run these in their order: side by side, except for those that share a lane."""
        supervised_runs = [self.writer.add(task, run) for task, run in claimed]
        lanes: dict[object, list[SupervisedRun]] = {}
        for supervised in supervised_runs:
            lanes.setdefault(supervised.task.lane or supervised, []).append(supervised)
        self._waiting_lanes += lanes.values()
        return supervised_runs

    def announce(self, run: Run) -> None:
        """Report a run that has ended, a skip or a miss, and run its hooks, signals and alerts."""
        self.reporter.recorded(run)
        self.start(self._run_hooks(self.engine.tasks.get(run.name), run))
        for listener in self.end_listeners:
            listener(run)

    def let_runs_start(self) -> Steps[None]:
        """Wait a moment, so that other work does not delay the runs that are starting."""
        until = self._now() + _HEAD_START_SECONDS
        while self.writer.live and self._now() < until:
            yield None

    def wait(self) -> None:
        while self._steps or self._waiting_lanes or self.writer.has_unsaved:
            longest = self._advance()
            if self.writer.sync():
                self._last_event_at = self._now()
                self._end_stopped_waiting_runs()
            elif self._steps or self.writer.has_unsaved:
                # Soon after an event another is likely; in a long run hardly anything happens.
                quiet = self._now() - self._last_event_at
                self.engine.clock.sleep(max(0, min(longest, max(quiet / 10, _SHORTEST_SLEEP))))
            if self._stop_at is not None and self._now() >= self._stop_at:
                self._stop_everything(self._now() - self._stop_at)

    def _advance(self) -> float:
        """Give every piece of work a turn. Returns how long the loop may then sleep."""
        longest = _LONGEST_SLEEP
        unfinished = []
        while self._steps or (self._waiting_lanes and self._free_places):
            if not self._steps:
                self._free_places -= 1
                self.start(self._run_lane(self._waiting_lanes.popleft()))
            turn, self._steps = self._steps, []
            for steps in turn:
                try:
                    seconds = next(steps)
                except StopIteration:
                    continue
                longest = longest if seconds is None else min(longest, seconds)
                unfinished.append(steps)
        self._steps = unfinished
        return longest

    def _run_lane(self, lane: Sequence[SupervisedRun]) -> Steps[None]:
        for supervised in lane:
            if not supervised.has_begun:
                supervised.has_begun = True
                yield from self._execute(supervised)
        self._free_places += 1

    def _execute(self, supervised: SupervisedRun) -> Steps[None]:
        if not supervised.stop:
            yield from self._run_hooks(supervised.task, supervised.run)
        outcome = yield from Attempts(self.engine, self.python, self.writer, supervised).run()
        self.writer.save(supervised, finished_at=self.engine.clock.now(), **outcome._asdict())
        self.start(self._announce_when_saved(supervised))

    def _announce_when_saved(self, supervised: SupervisedRun) -> Steps[None]:
        while supervised.unsaved:
            yield None
        if supervised.spool:
            supervised.spool.discard()
        if not supervised.ended_elsewhere:
            self.announce(supervised.run)

    def _run_hooks(self, task: Task | None, run: Run) -> Steps[None]:
        for hook in hooks_for(self.engine.app, task, run):
            reply = yield from self.child_calls.run(hook.function, *hook.args, run)
            if reply.error:
                self.writer.note(run, f"{hook.label} failed: {reply.error}")

    def _end_stopped_waiting_runs(self) -> None:
        for supervised in self.writer.live.values():
            if supervised.stop and not supervised.has_begun:
                supervised.has_begun = True
                self.start(self._execute(supervised))

    def _on_signal(self, number: int, _frame: FrameType | None) -> None:
        is_graceful = number == signal.SIGTERM
        grace = self.engine.settings.shutdown_grace if is_graceful else timedelta(0)
        stop_at = self._now() + grace.total_seconds()
        if self._stop_at is None or stop_at < self._stop_at:
            self._stop_at = stop_at
            self._shutdown = Cause.shutdown.outcome(signal=signal.Signals(number).name)

    def _stop_everything(self, overdue: float) -> None:
        for supervised in self.writer.live.values():
            supervised.stop = supervised.stop or self._shutdown
        limit = self.engine.settings.stop_grace.total_seconds() + _WAIT_FOR_DATABASE_SECONDS
        if self.writer.outage and overdue > limit:
            raise self.writer.outage
