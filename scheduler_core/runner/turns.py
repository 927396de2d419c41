"""Whose turn it is: which waiting runs may start, and what the others wait for."""

from collections.abc import Sequence
from datetime import datetime
from functools import cached_property
from typing import Protocol

from scheduler_core.clock import minute_of
from scheduler_core.definition.task import Task
from scheduler_core.engine import Engine
from scheduler_core.reasons import Cause, Outcome, Wait
from scheduler_core.runner.dependencies import Dependencies
from scheduler_core.runner.earlier_runs import EarlierRuns, has_waited
from scheduler_core.store import locks, runs, switches, transitions
from scheduler_core.store.models import Ending, Run, Switch
from scheduler_core.store.transaction import Transaction
from scheduler_core.system.processes import ProcessId
from scheduler_core.time_limits import DEPENDENCY_WAIT, LEASE, UNATTENDED_FOR
from scheduler_core.timing.durations import format_duration


class Finishing(Protocol):
    """`runs.finish.Finisher`, which is above this folder because it records alerts."""

    def finish(self, tx: Transaction, endings: Sequence[Ending]) -> list[Run]: ...
    def end(self, tx: Transaction, run: Run, outcome: Outcome) -> Run: ...
    def note_owed(self, tx: Transaction, ended: Sequence[Run]) -> None: ...


def abandoned(run: Run) -> Outcome:
    """For a run that has waited too long for something that may never come."""
    limit = format_duration(UNATTENDED_FOR)
    if run.attempts:
        return Cause.retry_abandoned.outcome(last=run.attempts[-1], limit=limit)
    return Cause.not_taken.outcome(limit=limit)


def _is_unchecked(run: Run) -> bool:
    """Whether its upstream is still to be looked at. A switch or a window comes before that."""
    return run.waits_for in ("dependency", "switch", "window") and not run.is_retry


class Turns:
    """One supervisor's decisions."""

    def __init__(self, engine: Engine, finisher: Finishing, *, is_worker: bool = False) -> None:
        self.engine = engine
        self.finisher = finisher
        # A queue's worker is a place of its own, and runs the job that it was sent.
        self.is_worker = is_worker
        # An interrupt after this instant means that this process has old code.
        self.since: datetime | None = None

    def decide(self, tx: Transaction, waiting: Sequence[Run]) -> list[Run]:
        """Give each of these current rows its place and its lock, if its turn has come.

        For one that has them already, this is the last check before its gate opens. Returns all
        the rows as they are then.
        """
        turn = _Turn(self, tx, waiting)
        for run in sorted(waiting, key=lambda run: run.seniority):
            turn.decide(run)
        changed = {run.id: run for run in turn.write()}
        return [changed.get(run.id, run) for run in waiting]


class _Turn:
    """The decisions of one transaction. It reads only what they need."""

    def __init__(self, turns: Turns, tx: Transaction, waiting: Sequence[Run]) -> None:
        self._turns, self._engine, self._tx = turns, turns.engine, tx
        self._now = turns.engine.clock.now()
        self._since = turns.since = turns.since or tx.now
        self._first_asked = min([self._since, *(run.asked_at or tx.now for run in waiting)])
        self._last_id = max((run.id for run in waiting), default=0)
        self._asked = waiting
        self._ended: dict[int, Ending] = {}
        self._released: list[tuple[Run, Wait]] = []
        self._waiting: list[tuple[Run, Wait]] = []
        self._dependent: list[tuple[Run, str]] = []
        self._to_send: list[Run] = []
        self._taken: list[tuple[Task, Run]] = []
        self._earlier = EarlierRuns(tx, waiting, self._ended)
        self._places_taken = 0

    def decide(self, run: Run) -> None:
        task = self._engine.tasks.get_or_invalid(run.name)
        is_workers = run.is_job and self._turns.is_worker
        if self._hold_back(task, run):
            return
        if run.waits_for == "start":
            self._skip_if_locked(task, run)
        elif not is_workers and (
            self._wait_for_upstream(task, run)
            or self._wait_for_conditions(task, run)
            or self._keep_in_lane(run)
            or self._wait_for_earlier_runs(task, run)
        ):
            return
        elif run.is_job and not is_workers:
            if run.waits_for != "worker":
                self._to_send.append(run)
        elif not (is_workers or run.is_test_run) and self._places_taken >= self._free_places:
            self._waiting.append((run, "place"))
        elif not self._skip_if_locked(task, run):
            self._places_taken += 1
            self._taken.append((task, run))

    def _hold_back(self, task: Task, run: Run) -> bool:
        """For a switch, an interrupt or the time of day, if any applies. Returns whether it did."""
        if run.is_test_run:
            return False
        is_too_old = task.catch_up_within and self._now - run.due_at > task.catch_up_within
        if switch := self._switch_on(task, run):
            if not (run.is_retry or run.is_deferred):
                self._end(run, switch.skip.outcome)
            elif run.is_retry and self._tx.now - (run.not_before or self._tx.now) > UNATTENDED_FOR:
                self._end(run, abandoned(run))
            else:
                self._released.append((run, "switch"))
        elif self._is_outside_windows(task, run) or (run.waits_for == "window" and is_too_old):
            if task.catch_up and not is_too_old:
                self._released.append((run, "window"))
            else:
                windows = " and ".join(map(str, task.timetable.windows if task.timetable else ()))
                self._end(run, Cause.outside_window.outcome(windows=windows))
        elif self._is_interrupted:
            self._released.append((run, run.wait_when_left))
        else:
            return False
        return True

    def _wait_for_upstream(self, task: Task, run: Run) -> bool:
        """Or end it, if that will not succeed. Returns whether it did either."""
        if not (task.depends_on and _is_unchecked(run)):
            return False
        slot, is_backfill = run.for_slot or run.due_at, run.trigger == "backfill"
        unmet = self._dependencies.unmet(task, slot, run.scope, awaits_repeats=is_backfill)
        if unmet is None:
            return False
        if unmet.skip:
            self._end(run, unmet.skip.outcome, unmet.skip.blocked_by)
        elif run.waits_for == "dependency" and self._tx.now - run.seniority[0] > DEPENDENCY_WAIT:
            limit = format_duration(DEPENDENCY_WAIT)
            self._end(run, Cause.upstream_late.outcome(need=unmet.need, limit=limit))
        else:
            self._dependent.append((run, unmet.need))
        return True

    def _wait_for_conditions(self, task: Task, run: Run) -> bool:
        """Its supervisor asks them, unless the tick did before it claimed the slot."""
        is_unasked = run.waits_for == "condition" or (
            _is_unchecked(run) and (run.is_deferred or not task.asks_before_claim)
        )
        if is_asked := is_unasked and task.may_refuse:
            self._waiting.append((run, "condition"))
        return is_asked

    def _wait_for_earlier_runs(self, task: Task, run: Run) -> bool:
        if not has_waited(run):
            return False
        if skip := self._earlier.made_up(run):
            self._end(run, skip.outcome, skip.blocked_by)
        elif self._earlier.admit(task, run, self._holders.get((run.task_id, run.scope))):
            return False
        else:
            self._released.append((run, "overlap"))
        return True

    def _skip_if_locked(self, task: Task, run: Run) -> bool:
        # A run takes its lock once. It may since have expired, or have been cleared.
        if not task.without_overlapping or run.is_retry:
            return False
        holder_id = self._holders.setdefault((run.task_id, run.scope), run.id)
        if holder_id != run.id:
            holder = runs.get(self._tx, holder_id)
            if run.is_deferred or (holder and holder.is_deferred and not run.is_test_run):
                self._released.append((run, "overlap"))
            else:
                skip = Cause.locked.skip(holder_id, host=holder and holder.host)
                self._end(run, skip.outcome, holder_id)
        return holder_id != run.id

    def write(self) -> list[Run]:
        tx = self._tx
        lock_takers = [
            (run, task.lock_expiry)
            for task, run in self._taken
            if task.without_overlapping and not run.is_retry
        ]
        return [
            *self._turns.finisher.finish(tx, [*self._ended.values()]),
            *transitions.release(tx, self._released),
            *transitions.wait_for_upstream(tx, self._dependent),
            *transitions.wait(tx, self._waiting),
            *transitions.prepare_to_send(tx, self._to_send),
            *transitions.take(tx, [run for _, run in self._taken], lock_takers),
        ]

    def _end(self, run: Run, outcome: Outcome, blocked_by: int | None = None) -> None:
        self._ended[run.id] = Ending(run, outcome, self._now, blocked_by)

    def _switch_on(self, task: Task, run: Run) -> Switch | None:
        """A slot is skipped by any switch that came while it waited. The others wait it out."""
        since = self._tx.now if run.is_retry or run.is_deferred else run.asked_at or self._tx.now
        found = (
            switch
            for switch in self._switches
            if switch.kind != "interrupted" and switch.applies_to(task)
            if switch.covers(max(since, switch.started_at))
        )
        return min(found, key=lambda switch: switch.task is None, default=None)

    def _is_outside_windows(self, task: Task, run: Run) -> bool:
        if run.is_retry or run.is_deferred or not (task.timetable and task.timetable.windows):
            return False
        return minute_of(self._now) > run.due_at and not task.timetable.allows(self._now)

    def _keep_in_lane(self, run: Run) -> bool:
        name = self._lane_of(run)
        if not name or run.is_retry or run.waits_for == "worker":
            return False
        lane = self._lanes.get((name, run.asked_at), ())
        first = next((other for other in lane if other.id not in self._ended), run)
        if first.id >= run.id:
            return False
        # Only the supervisor that will see the first one end has reason to stay for this one.
        is_own_job = first.is_job and (run.asked_at or self._since) >= self._since
        is_left = first.waits_for in ("tick", "switch", "window", "dependency", "overlap")
        is_own = first.supervisor == run.supervisor and not self._has_left(first)
        stays = is_own or (is_own_job and not is_left)
        (self._waiting if stays else self._released).append((run, "lane"))
        return True

    def _has_left(self, run: Run) -> bool:
        return any(run.id == other.id for other, _ in (*self._dependent, *self._released))

    def _lane_of(self, run: Run) -> str | None:
        # Schema 0001 stored none, so the definition counts too.
        task = None if run.is_requested else self._engine.tasks.get(run.name)
        return run.lane or (task and task.lane)

    @cached_property
    def _switches(self) -> list[Switch]:
        found = switches.since(self._tx, self._first_asked)
        return [switch for switch in found if switch.started_at <= self._tx.now]

    @cached_property
    def _is_interrupted(self) -> bool:
        return any(s.kind == "interrupted" and s.started_at > self._since for s in self._switches)

    @cached_property
    def _holders(self) -> dict[tuple[int, str], int]:
        return locks.holders(self._tx)

    @cached_property
    def _dependencies(self) -> Dependencies:
        return Dependencies(self._engine, self._tx, self._asked)

    @cached_property
    def _lanes(self) -> dict[tuple[str, datetime | None], list[Run]]:
        """The live runs of each turn of each lane, in order."""
        lanes: dict[tuple[str, datetime | None], list[Run]] = {}
        for run in runs.live_before(self._tx, self._last_id):
            if name := self._lane_of(run):
                lanes.setdefault((name, run.asked_at), []).append(run)
        return lanes

    @cached_property
    def _free_places(self) -> int:
        settings = self._engine.settings
        # What this host ran before a reboot is still live in the database for a few minutes.
        in_use = sum(
            self._tx.now - heartbeat_at <= LEASE or ProcessId.local(supervisor) is not None
            for supervisor, heartbeat_at in runs.in_places(self._tx, settings.host)
        )
        return settings.max_concurrent - in_use
