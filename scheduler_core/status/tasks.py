"""The state of tasks. Every view, in the CLI, the dashboard and the API, gets it from here."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from heapq import merge
from typing import Literal, NamedTuple

from scheduler_core.definition.task import Task
from scheduler_core.engine import Engine
from scheduler_core.reasons import Skip
from scheduler_core.runner.liveness import Liveness, liveness
from scheduler_core.scheduling.run_or_skip import blocking_switch, decide
from scheduler_core.status.ticks import TickHealth
from scheduler_core.store import history, hosts, locks, runs, switches
from scheduler_core.store.database import Transaction
from scheduler_core.store.intervals import HOST_RETIRED_AFTER, TICK_OVERDUE_AFTER
from scheduler_core.store.models import TROUBLE, Host, Lock, Run, Switch

HostState = Literal["ticking", "stopped", "retired"]


class LockStatus(NamedTuple):
    lock: Lock
    liveness: Liveness

    @property
    def is_stuck(self) -> bool:
        return self.liveness != "alive"


class TaskStatus(NamedTuple):
    task: Task
    next_due: datetime | None
    enabled: bool
    switch: Switch | None
    # Why a slot that fell due now would be skipped, before conditions and locks.
    skip: Skip | None
    live: list[Run]
    locks: list[LockStatus]
    # The newest row of its history, whatever that is.
    last: Run | None
    # The newest that says something of its health.
    outcome: Run | None
    # Its latest outcome, if that is one of TROUBLE.
    trouble: str | None


class Pulse(NamedTuple):
    state: Literal["never", "ticking", "stopped"]
    latest: Host | None


@dataclass
class Snapshot:
    """What is out of the ordinary now. Its cost grows with that, not with tasks or history."""

    engine: Engine
    now: datetime
    ticks: TickHealth
    switches: list[Switch]
    live: dict[str, list[Run]]
    locks: dict[str, list[LockStatus]]
    trouble: dict[str, str]

    @classmethod
    def read(cls, engine: Engine, tx: Transaction) -> "Snapshot":
        in_force = [switch for switch in switches.active(tx) if switch.kind != "interrupted"]
        snapshot = cls(
            engine, tx.now, TickHealth.read(tx), in_force, {}, {}, history.outcomes(tx, TROUBLE)
        )
        for run in runs.live(tx):
            snapshot.live.setdefault(run.name, []).append(run)
        for lock in locks.held(tx):
            status = LockStatus(lock, liveness(lock.run, tx.now))
            snapshot.locks.setdefault(lock.run.name, []).append(status)
        return snapshot

    def statuses(self, tx: Transaction, tasks: Iterable[Task]) -> list[TaskStatus]:
        tasks = list(tasks)
        latest = history.latest_rows(tx, [task.name for task in tasks])
        switches_by_task: dict[str | None, list[Switch]] = {}
        for switch in self.switches:
            switches_by_task.setdefault(switch.task, []).append(switch)
        now = self.engine.clock.now()
        statuses = []
        for task in tasks:
            own = switches_by_task.get(task.name, [])
            rows = latest.get(task.name, history.Latest())
            applying = own + switches_by_task.get(None, [])
            statuses.append(
                TaskStatus(
                    task=task,
                    next_due=next(slots_of(task, now), None),
                    enabled=not own,
                    switch=blocking_switch(task, applying, self.now),
                    skip=decide(task, self.engine.settings.environment, applying, self.now),
                    live=self.live.get(task.name, []),
                    locks=self.locks.get(task.name, []),
                    last=rows.newest,
                    outcome=rows.outcome,
                    trouble=self.trouble.get(task.name),
                )
            )
        return statuses


def read_snapshot(engine: Engine) -> Snapshot:
    with engine.store.read() as tx:
        return Snapshot.read(engine, tx)


def task_statuses(engine: Engine) -> list[TaskStatus]:
    tasks = engine.tasks
    with engine.store.read() as tx:
        return Snapshot.read(engine, tx).statuses(tx, tasks)


def slots_of(task: Task, after: datetime) -> Iterator[datetime]:
    return task.timetable.slots_after(after) if task.timetable and not task.error else iter(())


def upcoming_slots(tasks: Iterable[Task], after: datetime) -> Iterator[tuple[datetime, Task]]:
    """The slots of these tasks in order of time, then of definition."""

    def labelled(task: Task) -> Iterator[tuple[datetime, Task]]:
        return ((slot, task) for slot in slots_of(task, after))

    return merge(*map(labelled, tasks), key=lambda pair: pair[0])


def pulse(tx: Transaction) -> Pulse:
    latest = next(iter(hosts.latest_first(tx, limit=1)), None)
    if latest is None:
        return Pulse("never", None)
    return Pulse("ticking" if host_state(latest, tx.now) == "ticking" else "stopped", latest)


def host_state(host: Host, now: datetime) -> HostState:
    if is_retired(host, now):
        return "retired"
    return "stopped" if now - host.last_tick_at > TICK_OVERDUE_AFTER else "ticking"


def is_retired(host: Host, now: datetime) -> bool:
    return now - host.last_tick_at > HOST_RETIRED_AFTER


def unshared_store_warning(engine: Engine) -> str | None:
    """`on_one_server()` says that there are several servers, and they cannot share a file."""
    if engine.store.is_shareable:
        return None
    names = [task.name for task in engine.tasks if task.on_one_server]
    if not names:
        return None
    more = f" and {len(names) - 1} more" if len(names) > 1 else ""
    return (
        f"on_one_server() is set on {names[0]}{more}, but servers cannot share a SQLite file, so "
        "each would run it. Set SCHEDULE_DATABASE_URL to a PostgreSQL or MySQL database."
    )
