"""Starting what has waited for a run as soon as that ends: dependents, a backfill's next slot.

This only saves time. Every tick looks at all that waits, and so does what is left undone here.
"""

from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import datetime

from scheduler_core.clock import MINUTE, minute_of
from scheduler_core.errors import StoreError
from scheduler_core.runner.steps import Steps, pause
from scheduler_core.runner.supervisor import Supervisor
from scheduler_core.scheduling.requested import RequestedRuns
from scheduler_core.scheduling.waiting import WaitingRuns
from scheduler_core.store import runs
from scheduler_core.store.models import Run
from scheduler_core.time_limits import CLAIM_WINDOW

_POLL_SECONDS = 0.5
_FOLLOWED = ("dependency", "overlap", "lane")


class FollowUp:
    def __init__(self, supervisor: Supervisor, begin: Callable[[list[Run]], None]) -> None:
        """`begin` starts the runs that this takes."""
        self._supervisor, self._engine, self._begin = supervisor, supervisor.engine, begin
        # After that, a backfill is better left to a tick that has newer code.
        self._until = self._engine.clock.monotonic() + CLAIM_WINDOW.total_seconds()
        # The tasks to look at next, and those of which a run waits for another.
        self._names: set[str] = set()
        self._with_waiting: set[str] = set()
        self._jobs: dict[int, Run] = {}
        supervisor.end_listeners.append(self._note_ended)

    def note(self, written: Iterable[Run]) -> None:
        """Call this with the rows that this process has claimed or taken over."""
        written = [run for run in written if run.is_live]
        self._with_waiting |= {run.name for run in written if run.waits_for in _FOLLOWED}
        me = self._supervisor.writer.supervisor
        jobs = [r for r in written if r.is_job and r.supervisor == me and self._followers(r)]
        if jobs and not self._jobs:
            self._supervisor.start(self._watch_jobs(minute_of(self._engine.clock.now()) + MINUTE))
        self._jobs |= {run.id: run for run in jobs}

    def note_left(self, requested: RequestedRuns) -> None:
        """Call this after the commit."""
        self._with_waiting |= requested.held_up
        self._look_at(requested.unfinished)

    def _look_at(self, names: Iterable[str]) -> None:
        is_started = bool(self._names)
        self._names.update(names)
        if self._names and not is_started:
            self._supervisor.start(self._take())

    def _note_ended(self, run: Run) -> None:
        self._look_at(self._followers(run))

    def _followers(self, run: Run) -> set[str]:
        tasks = self._engine.tasks
        names = {task.name for task in tasks.downstream.get(run.name, ())}
        if run.is_deferred or run.name in self._with_waiting:
            names.add(run.name)
        if run.lane:
            names |= {n for n in self._with_waiting if tasks.get_or_invalid(n).lane == run.lane}
        return names

    def _take(self) -> Steps[None]:
        # The runs that ended together are looked at together.
        yield 0
        supervisor, names, self._names = self._supervisor, self._names, set()
        if supervisor.is_shutting_down or self._engine.clock.monotonic() > self._until:
            return
        with suppress(StoreError):
            try:
                with self._engine.store.write() as tx:
                    live = runs.live_of_tasks(tx, names)
                    left = [r for r in live if r.waits_for in _FOLLOWED and not r.supervisor]
                    taken = WaitingRuns(supervisor, tx, left, due=()).changed
                    requested = RequestedRuns(supervisor, tx)
                    taken += requested.add(names)
            except StoreError:
                supervisor.find_own_runs()
                raise
            self._begin(taken)
            self.note_left(requested)

    def _watch_jobs(self, until: datetime) -> Steps[None]:
        """A job ends on its worker, which starts nothing else."""
        clock = self._engine.clock
        while self._jobs and clock.now() < until and not self._supervisor.is_shutting_down:
            yield from pause(clock, _POLL_SECONDS)
            with suppress(StoreError):
                with self._engine.store.read() as tx:
                    stored = runs.current(tx, self._jobs.values())
                for run in [run for run in stored.values() if not run.is_live]:
                    self._note_ended(run)
                self._jobs = {key: run for key, run in stored.items() if run.is_live}
        self._jobs = {}
