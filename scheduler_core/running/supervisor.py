"""One loop that looks after all the runs of a tick. It runs no user code."""

import signal
import threading
from collections import deque
from collections.abc import Iterable, Sequence
from datetime import timedelta
from functools import cached_property
from types import FrameType
from typing import TYPE_CHECKING, Any, Self

from scheduler_core.definition.task import Task
from scheduler_core.running.attempts import Attempts
from scheduler_core.running.errands import Errands
from scheduler_core.running.hooks import duties
from scheduler_core.running.launcher import PythonLauncher
from scheduler_core.running.recorder import Ending, Recorder, Watch
from scheduler_core.running.runtime import Reporter, Runtime, Steps
from scheduler_core.store.records import Run

if TYPE_CHECKING:
    from scheduler_core.running.alerts.alerter import Alerter

_SHORTEST_SLEEP, _LONGEST_SLEEP = 0.001, 0.1
_HEAD_START_SECONDS = 0.05
_LAST_TRY_SECONDS = 10


class Supervisor:
    """Make it before the first transaction, enter it, give it work, then `wait()`."""

    def __init__(self, runtime: Runtime, reporter: Reporter) -> None:
        self.runtime = runtime
        self.reporter = reporter
        self.python = PythonLauncher(runtime)
        self.errands = Errands(runtime, self.python, reporter)
        self.recorder = Recorder(runtime, reporter)
        self._now = runtime.clock.monotonic
        self._steps: list[Steps[None]] = []
        self._waiting_lanes: deque[Sequence[Watch]] = deque()
        self._free_places = runtime.settings.max_concurrent
        self._stirred_at = self._now()
        self._stop_at: float | None = None
        self._stop_reason = ""

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            # With SIGCHLD ignored, exit codes would be thrown away.
            handlers: dict[int, Any] = {signal.SIGCHLD: signal.SIG_DFL}
            for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
                if signal.getsignal(number) is not signal.SIG_IGN:
                    handlers[number] = self._on_signal
            self.python.signal_handlers = {
                number: signal.signal(number, handler) for number, handler in handlers.items()
            }
        return self

    def __exit__(self, *_: object) -> None:
        self.python.dismiss_spares()
        for number, handler in self.python.signal_handlers.items():
            signal.signal(number, handler)

    @property
    def is_shutting_down(self) -> bool:
        return self._stop_at is not None

    @property
    def fork_obstacle(self) -> str | None:
        """Costs nothing once a Python child has been started, and milliseconds before."""
        return self.python.safety.obstacle

    @cached_property
    def alerts(self) -> "Alerter | None":
        """None where alerts have no destination; nothing is then imported or asked for them."""
        if not (self.runtime.settings.notify or any(task.notify for task in self.runtime.tasks)):
            return None
        from scheduler_core.running.alerts.alerter import Alerter

        return Alerter(self)

    def start(self, steps: Steps[None]) -> None:
        self._steps.append(steps)
        self._stirred_at = self._now()

    def supervise(self, claimed: Iterable[tuple[Task, Run]]) -> list[Watch]:
        """Run these in their order: side by side, except for those that share a lane."""
        watches = [self.recorder.watch(task, run) for task, run in claimed]
        lanes: dict[object, list[Watch]] = {}
        for watch in watches:
            lanes.setdefault(watch.task.lane or watch, []).append(watch)
        self._waiting_lanes += lanes.values()
        return watches

    def announce(self, run: Run) -> None:
        """Report a row that has reached its end, and do what its task asks for then."""
        self.reporter.recorded(run)
        self.start(self._do_duties(self.runtime.tasks.get(run.name), run))
        if self.alerts:
            self.alerts.hear(run)

    def first_lull(self) -> Steps[None]:
        """Until the runs that were just handed in have had a moment to start."""
        until = self._now() + _HEAD_START_SECONDS
        while self.recorder.watches and self._now() < until:
            yield None

    def wait(self) -> None:
        while self._steps or self._waiting_lanes or self.recorder.has_unsaved:
            longest = self._advance()
            if self.recorder.sync():
                self._stirred_at = self._now()
                self._end_stopped_before_their_turn()
            elif self._steps or self.recorder.has_unsaved:
                # Soon after an event another is likely; in a long run hardly anything happens.
                quiet = self._now() - self._stirred_at
                self.runtime.clock.sleep(max(0, min(longest, max(quiet / 10, _SHORTEST_SLEEP))))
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
                    wish = next(steps)
                except StopIteration:
                    continue
                longest = longest if wish is None else min(longest, wish)
                unfinished.append(steps)
        self._steps = unfinished
        return longest

    def _run_lane(self, lane: Sequence[Watch]) -> Steps[None]:
        for watch in lane:
            if not watch.has_begun:
                watch.has_begun = True
                yield from self._execute(watch)
        self._free_places += 1

    def _execute(self, watch: Watch) -> Steps[None]:
        if not watch.stop:
            yield from self._do_duties(watch.task, watch.run)
        ending = yield from Attempts(self.runtime, self.python, self.recorder, watch).run()
        self.recorder.save(watch, finished_at=self.runtime.clock.now(), **ending._asdict())
        self.start(self._wrap_up(watch))

    def _wrap_up(self, watch: Watch) -> Steps[None]:
        while watch.unsaved:
            yield None
        if watch.spool:
            watch.spool.discard()
        if not watch.ended_elsewhere:
            self.announce(watch.run)

    def _do_duties(self, task: Task | None, run: Run) -> Steps[None]:
        for duty in duties(self.runtime.app, task, run):
            reply = yield from self.errands.run(duty.function, *duty.args, run)
            if reply.error:
                self.recorder.note(run, f"{duty.label} failed: {reply.error}")

    def _end_stopped_before_their_turn(self) -> None:
        for watch in self.recorder.watches.values():
            if watch.stop and not watch.has_begun:
                watch.has_begun = True
                self.start(self._execute(watch))

    def _on_signal(self, number: int, _frame: FrameType | None) -> None:
        patient = number == signal.SIGTERM
        grace = self.runtime.settings.shutdown_grace if patient else timedelta(0)
        stop_at = self._now() + grace.total_seconds()
        if self._stop_at is None or stop_at < self._stop_at:
            self._stop_at = stop_at
            self._stop_reason = f"the scheduler was shut down ({signal.Signals(number).name})"

    def _stop_everything(self, overdue: float) -> None:
        for watch in self.recorder.watches.values():
            watch.stop = watch.stop or Ending("stopped", self._stop_reason)
        patience = self.runtime.settings.stop_grace.total_seconds() + _LAST_TRY_SECONDS
        if self.recorder.outage and overdue > patience:
            raise self.recorder.outage
