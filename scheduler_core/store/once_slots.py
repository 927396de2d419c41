"""What is owed of a `once_at()` whose time has passed when a tick first finds it.

No later slot would show that it never ran. So it starts late, or else is recorded as missed. It is
not caught up, as it may have run in another database.
"""

from collections.abc import Iterable
from datetime import datetime

from sqlalchemy import select

from scheduler_core.clock import JUST
from scheduler_core.definition.task import Task
from scheduler_core.store import runs
from scheduler_core.store.stored_timetables import timetable_from
from scheduler_core.store.tables import plans, tasks
from scheduler_core.store.transaction import Transaction, batches
from scheduler_core.timing.timetable import Timetable


def beginnings(
    tx: Transaction, found: Iterable[Task], minute: datetime, settled_through: datetime
) -> dict[str, tuple[datetime, datetime]]:
    """By name, the `since` and `settled_through` that such a task's plan gets in place of these."""
    # A server that joins later owes no slot from before that.
    past = [
        (task, slot)
        for task in found
        if (slot := task.only_slot) and slot < minute and not task.on_every_server
    ]
    done, begun = with_a_row(tx, [task for task, _ in past]), {}
    for task, slot in past:
        if task.name in done:
            begun[task.name] = minute, max(slot, settled_through)
        elif slot > settled_through:
            begun[task.name] = slot, settled_through
        else:
            begun[task.name] = minute, slot - JUST
    return begun


def owed_since(task: Task, since: datetime, settled_through: datetime) -> datetime:
    """For recording misses: its plan's `since`, or the slot that lies unsettled before that."""
    slot = task.only_slot
    return slot if slot and settled_through < slot < since else since


def with_a_row(tx: Transaction, wanted: Iterable[Task]) -> set[str]:
    """Those that have had their slot, if only under another zone or spread."""
    written = {task.name: _as_written(task.timetable) for task in wanted}
    query = select(tasks.c.name, plans.c.task_id, plans.c.scope, plans.c.definition)
    query = query.join_from(tasks, plans, plans.c.task_id == tasks.c.id).where(tx.ours(tasks))
    names = {
        (task_id, scope, other.only_slot): name
        for batch in batches(written)
        for name, task_id, scope, parts in tx.execute(query.where(tasks.c.name.in_(batch)))
        if (other := timetable_from(parts)) and _as_written(other) == written[name]
    }
    return {names[key] for key in runs.at_slots(tx, list(names)) if key in names}


def _as_written(timetable: Timetable | None) -> datetime | None:
    if not (timetable and timetable.only_slot):
        return None
    return (timetable.only_slot - timetable.offset).astimezone(timetable.zone).replace(tzinfo=None)
