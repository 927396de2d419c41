"""How tasks are doing. The CLI, the dashboard and the API all get it from here."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import NamedTuple

from scheduler_core.definition.task import Task
from scheduler_core.engine import Engine
from scheduler_core.reasons import Skip
from scheduler_core.runner.liveness import liveness, with_liveness
from scheduler_core.scheduling.run_or_skip import blocking_switch, decide
from scheduler_core.scheduling.task_switches import TaskSwitches
from scheduler_core.status.ticks import TickHealth
from scheduler_core.store import history, locks, once_slots, runs, switches
from scheduler_core.store.models import TROUBLE, Liveness, Lock, Run, RunSummary, Switch
from scheduler_core.time_limits import CLAIM_WINDOW

# After a task's last slot.
_TROUBLE_SHOWN_FOR = timedelta(days=7)


class LockStatus(NamedTuple):
    lock: Lock
    liveness: Liveness

    @property
    def is_stuck(self) -> bool:
        return self.liveness in ("dead", "silent")


class TaskStatus(NamedTuple):
    task: Task
    # What `task_state` says.
    state: str
    next_due: datetime | None
    # The switch that disables it, and the one that makes it skip, which may be a pause.
    own_switch: Switch | None
    switch: Switch | None
    # Why a slot that fell due now would be skipped, before conditions and locks.
    skip: Skip | None
    live: list[Run]
    locks: list[LockStatus]
    # The newest row of its history, whatever that is.
    last: Run | None
    # The newest that says something of its health.
    outcome: Run | None
    # Oldest first, if they were asked for.
    recent: Sequence[RunSummary]
    # Whether its last slot has passed, whatever became of that.
    is_finished: bool = False

    @property
    def enabled(self) -> bool:
        return self.own_switch is None

    @property
    def current(self) -> Run | None:
        return most_telling(self.live) if self.live else None


@dataclass
class Snapshot:
    """What is out of the ordinary now. Its cost grows with that, not with tasks or history."""

    engine: Engine
    # By the database's clock.
    now: datetime
    ticks: TickHealth
    # These three are by the task's name.
    bad_outcomes: dict[str, str]
    live: dict[str, list[Run]]
    locks: dict[str, list[LockStatus]]
    switches: list[Switch]

    @cached_property
    def gone(self) -> list[Run]:
        """The runs that are stored as live, and are dead or silent."""
        return [run for live in self.live.values() for run in live if run.is_gone]

    @cached_property
    def stuck_locks(self) -> list[LockStatus]:
        return [each for of_task in self.locks.values() for each in of_task if each.is_stuck]

    def switch(self, kind: str, task: str | None = None) -> Switch | None:
        return next((on for on in self.switches if (on.kind, on.task) == (kind, task)), None)

    def lock_of(self, run_id: int | None) -> LockStatus | None:
        return self._locks_by_run.get(run_id)

    @cached_property
    def _locks_by_run(self) -> dict[int | None, LockStatus]:
        return {each.lock.run.id: each for of_task in self.locks.values() for each in of_task}

    @cached_property
    def problems(self) -> dict[str, str]:
        """What is wrong with each task that needs attention, by name."""
        tasks = self.engine.tasks
        stuck = [each.lock.run.name for each in self.stuck_locks]
        gone = {run.name: run.state for run in self.gone}
        found = self.failing | gone | dict.fromkeys(stuck, "stuck")
        found |= {task.name: "invalid" for task in tasks.invalid}
        return {name: problem for name, problem in found.items() if tasks.get(name)}

    @cached_property
    def failing(self) -> dict[str, str]:
        """The bad outcomes that still count, by the task's name."""
        found = {n: bad for n, bad in self.bad_outcomes.items() if not self._is_long_over(n)}
        return found | dict.fromkeys(self._missed_without_a_tick(), "missed")

    def _missed_without_a_tick(self) -> list[str]:
        """The `once_at()` tasks whose time has passed, with no tick since to record that."""
        tasks, environment = self.engine.tasks, self.engine.settings.environment
        marks = (h.settled_through for h in self.ticks.hosts if h.fingerprint == tasks.fingerprint)
        since = max([self.now - _TROUBLE_SHOWN_FOR, *filter(None, marks)])
        passed = {
            task.name: task
            for timetable, sharing in tasks.by_timetable.items()
            if (slot := timetable.only_slot) and since < slot <= self.now - CLAIM_WINDOW
            for task in sharing
            if not decide(task, environment, self.switches, slot)
        }
        if not passed:
            return []
        with self.engine.store.read() as tx:
            done = once_slots.with_a_row(tx, passed.values())
            latest = history.latest_rows(tx, passed)
        return [n for n, t in passed.items() if not (n in done or _has_run_since(t, latest.get(n)))]

    def _is_long_over(self, name: str) -> bool:
        """No later run will come to end the trouble of a task that has finished."""
        task = self.engine.tasks.get(name)
        return task is not None and task.is_finished(self.now - _TROUBLE_SHOWN_FOR)


def most_telling(live: Sequence[Run]) -> Run:
    """The newest run that works, or else the newest that waits, or else one that is gone."""
    return max(live, key=lambda run: (not run.is_gone, run.status == "running", run.id))


def task_state(snapshot: Snapshot, task: Task, skip: Skip | None, rows: history.Latest) -> str:
    """How a task is doing, in one word. The most urgent thing wins."""
    if problem := snapshot.problems.get(task.name):
        return problem
    if live := snapshot.live.get(task.name):
        return most_telling(live).status
    if task.is_finished(snapshot.now) and not _may_yet_start(task, rows, snapshot.now):
        return "finished"
    if skip:
        return skip.cause
    # An old success does not count as healthy while nothing would start the next run.
    if task.timetable and snapshot.ticks.state != "ticking":
        return "no_ticks"
    if (outcome := rows.outcome) is None:
        return "new"
    return "healthy" if outcome.succeeded else outcome.status


def _may_yet_start(task: Task, rows: history.Latest, now: datetime) -> bool:
    slot = task.only_slot
    return bool(slot and now - slot < CLAIM_WINDOW and not _has_run_since(task, rows))


def _has_run_since(task: Task, rows: history.Latest | None) -> bool:
    return bool(task.only_slot and rows and rows.newest and rows.newest.due_at >= task.only_slot)


def read_snapshot(engine: Engine) -> Snapshot:
    with engine.store.read() as tx:
        in_force = switches.lasting(tx)
        bad_outcomes = history.outcomes(tx, TROUBLE)
        snapshot = Snapshot(engine, tx.now, TickHealth.read(tx), bad_outcomes, {}, {}, in_force)
        live = {run.id: with_liveness(run, tx.now) for run in runs.live(tx)}
        for run in live.values():
            snapshot.live.setdefault(run.name, []).append(run)
        for lock in locks.held(tx):
            # A lock may have been taken since the runs were read.
            known = live.get(lock.run.id, lock.run).liveness
            status = LockStatus(lock, known or liveness(lock.run, tx.now))
            snapshot.locks.setdefault(lock.run.name, []).append(status)
    return snapshot


def task_statuses(
    engine: Engine, tasks: Iterable[Task], snapshot: Snapshot | None = None, *, recent: int = 0
) -> list[TaskStatus]:
    """Pass the `snapshot` if one has been read. `recent` asks for so many rows of each task."""
    tasks, snapshot = list(tasks), snapshot or read_snapshot(engine)
    with engine.store.read() as tx:
        latest = history.latest_rows(tx, [task.name for task in tasks], recent)
    in_force, now = TaskSwitches(snapshot.switches), engine.clock.now()
    statuses = []
    for task in tasks:
        own, applying = in_force.own(task), in_force.of(task)
        skip = decide(task, engine.settings.environment, applying, snapshot.now)
        rows = latest.get(task.name, history.Latest())
        statuses.append(
            TaskStatus(
                task=task,
                state=task_state(snapshot, task, skip, rows),
                next_due=next(task.slots_after(now), None),
                own_switch=own[0] if own else None,
                switch=blocking_switch(task, applying, snapshot.now),
                skip=skip,
                live=snapshot.live.get(task.name, []),
                locks=snapshot.locks.get(task.name, []),
                last=rows.newest and with_liveness(rows.newest, snapshot.now),
                outcome=rows.outcome,
                recent=rows.recent,
                is_finished=task.is_finished(now),
            )
        )
    return statuses


def differs_from_ticks(snapshot: Snapshot) -> bool:
    """Whether no host that ticks has this process's schedule, as after half a deploy."""
    engine, ticking = snapshot.engine, snapshot.ticks.ticking
    # The tasks of a `define` function differ whenever its data has changed since the tick.
    if engine.schedule.is_dynamic or not ticking:
        return False
    return all(host.code_fingerprint != engine.tasks.in_code.fingerprint for host in ticking)


def unshared_store_warning(engine: Engine) -> str | None:
    """`on_one_server()` says that there are several servers, and they cannot share a file."""
    names = [] if engine.store.is_shareable else [t.name for t in engine.tasks if t.on_one_server]
    if not names:
        return None
    more = f" and {len(names) - 1} more" if len(names) > 1 else ""
    return (
        f"on_one_server() is set on {names[0]}{more}, but servers cannot share a SQLite file, so "
        "each would run it. Set SCHEDULE_DATABASE_URL to a PostgreSQL or MySQL database."
    )
