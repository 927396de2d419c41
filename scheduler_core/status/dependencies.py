"""A task's upstream and downstream tasks, and the slots that a late success has made runnable."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from functools import cache
from typing import NamedTuple

from scheduler_core.clock import JUST
from scheduler_core.definition.task import Task
from scheduler_core.definition.task_set import TaskSet
from scheduler_core.engine import Engine
from scheduler_core.runner.dependencies import Dependencies, needed_through
from scheduler_core.store import plans
from scheduler_core.store.models import Run
from scheduler_core.store.past_slots import MOST_SLOTS, PastSlots, SlotRecord
from scheduler_core.store.transaction import Transaction

# For more slots than this, reading each upstream task's whole period is quicker.
_CHECKED_SINGLY = 20
_FOR_WANT_OF_UPSTREAM = ("dependency", "upstream_skipped")


class Offer(NamedTuple):
    """The slots of a dependent task that did not run, and now could."""

    task: Task
    # Oldest first.
    slots: list[datetime]


def upstream_levels(tasks: TaskSet, task: Task) -> list[list[Task]]:
    """What it depends on, then what those depend on, and so on."""
    return _levels(task, lambda each: filter(None, map(tasks.get, each.depends_on)))


def downstream_levels(tasks: TaskSet, task: Task) -> list[list[Task]]:
    return _levels(task, lambda each: tasks.downstream.get(each.name, ()))


def offers_after(engine: Engine, name: str, run: Run) -> list[Offer]:
    """If this run has made up a slot."""
    slot = run.asked_slot if run.succeeded else None
    return offers(engine, name, (slot, slot)) if slot else []


def offers(engine: Engine, name: str, *periods: tuple[datetime, datetime]) -> list[Offer]:
    """What depends on the slots of this task in these periods, each with both its ends."""
    task = engine.tasks.get(name)
    dependents = [each for each in engine.tasks.downstream.get(name, ()) if not each.error]
    if not (task and dependents):
        return []
    found: dict[str, set[datetime]] = {each.name: set() for each in dependents}
    with engine.store.read() as tx:
        upstream, task_ids = _Upstream(engine, tx), plans.stored_task_ids(tx, found)
        for first, last in periods:
            following = PastSlots.of(tx, task, last).next_after(last)
            end = min(following - JUST if following else tx.now, tx.now)
            for each in dependents:
                past = PastSlots(tx, each, task_ids.get(each.name, 0), first)
                wanted = [r for r in _records(past, first, end) if _wants_a_run(r)]
                found[each.name] |= {r.slot for r in upstream.succeeded_for(each, wanted)}
    return [Offer(each, sorted(found[each.name])) for each in dependents if found[each.name]]


def _records(past: PastSlots, first: datetime, last: datetime) -> list[SlotRecord]:
    """It is empty if there are too many."""
    return past.records(first, last) if past.count(first, last) <= MOST_SLOTS else []


class _Upstream:
    """Reads what upstream tasks have done once, however many tasks depend on them."""

    def __init__(self, engine: Engine, tx: Transaction) -> None:
        self._tasks, self._tx = engine.tasks, tx
        self._dependencies = Dependencies(engine, tx)
        self._slots = cache(self._read_slots)

    def succeeded_for(self, task: Task, wanted: list[SlotRecord]) -> list[SlotRecord]:
        """Those whose upstream slots have succeeded."""
        if len(wanted) <= _CHECKED_SINGLY:
            return [r for r in wanted if not self._dependencies.unmet(task, r.slot, r.scope)]
        first, last = wanted[0].slot, wanted[-1].slot
        for needed in map(self._tasks.get_or_invalid, task.depends_on):
            slots, undone = self._slots(needed.name, first, needed_through(task, last, needed))
            wanted = [
                each
                for each in wanted
                if (at := bisect_right(slots, needed_through(task, each.slot, needed)))
                and slots[at - 1] not in undone
            ]
        return wanted

    def _read_slots(
        self, name: str, first: datetime, last: datetime
    ) -> tuple[list[datetime], set[datetime]]:
        """From the latest at or before `first`: all, and those that have not succeeded."""
        task = self._tasks.get_or_invalid(name)
        start = PastSlots.of(self._tx, task, first).latest_through(first) or first
        records = _records(PastSlots.of(self._tx, task, start), start, last)
        return [r.slot for r in records], {r.slot for r in records if not r.succeeded}


def _wants_a_run(record: SlotRecord) -> bool:
    last = record.last
    was_blocked = last is not None and last.cause in _FOR_WANT_OF_UPSTREAM
    is_undone = was_blocked or record.state in ("missed", "not_recorded")
    return is_undone and not (record.succeeded or record.is_queued)


def _levels(task: Task, neighbours: Callable[[Task], Iterable[Task]]) -> list[list[Task]]:
    seen, levels = {task.name}, list[list[Task]]()
    level: Sequence[Task] = [task]
    while level := [
        *{n.name: n for t in level for n in neighbours(t) if n.name not in seen}.values()
    ]:
        seen |= {each.name for each in level}
        levels.append(list(level))
    return levels
