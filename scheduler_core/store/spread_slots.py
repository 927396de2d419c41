"""The slots that ran before a change of their spread moved them later."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from itertools import islice, takewhile

from sqlalchemy import select

from scheduler_core.definition.task import Task
from scheduler_core.reasons import Cause, Skip
from scheduler_core.store import runs
from scheduler_core.store.models import NOT_STARTED
from scheduler_core.store.plans import Plan
from scheduler_core.store.stored_timetables import timetable_from
from scheduler_core.store.tables import plans
from scheduler_core.store.transaction import Transaction, batches
from scheduler_core.timing.timetable import Timetable

# A plan, its timetable, and one of its slots.
Wanted = tuple[Plan, Timetable, datetime]
# For one task in one go. Of more than these, an outage records the rest as missed.
_MOST_SLOTS = 100


def ran_earlier(tx: Transaction, wanted: Sequence[Wanted]) -> dict[tuple[Plan, datetime], Skip]:
    """Without this, adding spread() could repeat a day's run."""
    if not wanted:
        return {}
    by_task: dict[tuple[int, str], list[Wanted]] = {}
    for each in wanted:
        by_task.setdefault((each[0].task_id, each[0].scope), []).append(each)
    earlier: dict[tuple[int, str, datetime | None], tuple[Plan, datetime]] = {}
    query = select(plans.c.task_id, plans.c.scope, plans.c.definition, plans.c.since)
    for batch in batches({plan for plan, _, _ in wanted}):
        task_ids, own = [plan.task_id for plan in batch], [plan.id for plan in batch]
        others = query.where(plans.c.task_id.in_(task_ids), plans.c.id.not_in(own))
        for task_id, scope, parts, since in tx.execute(others):
            if (other := timetable_from(parts)) is None:
                continue
            for plan, timetable, slot in by_task.get((task_id, scope), ()):
                then = slot - max(timetable.offset - other.offset, timedelta(0))
                # A time that both timetables have is one slot, which has one claim.
                if since <= then and other.has(then) and not timetable.has(then):
                    earlier[task_id, scope, then] = plan, slot
    return {
        earlier[key]: Cause.ran_earlier.skip(run.id)
        for key, run in runs.at_slots(tx, list(earlier)).items()
        if key in earlier and run.status not in NOT_STARTED
    }


def record_unclaimed(
    tx: Transaction, planned: Iterable[tuple[Task, Plan]], through: datetime
) -> None:
    """Such a slot is not missed just because no tick came for it."""
    wanted, names = list[Wanted](), {}
    for task, plan in planned:
        if (timetable := task.timetable) and timetable.extras.offset:
            slots = timetable.slots_after(plan.owed_after)
            near = takewhile(min(through, plan.since + timetable.offset).__ge__, slots)
            wanted += [(plan, timetable, slot) for slot in islice(near, _MOST_SLOTS)]
            names[plan] = task.name
    found = ran_earlier(tx, wanted)
    claimed = runs.at_slots(tx, [(plan.task_id, plan.scope, slot) for plan, slot in found])
    rows = [
        plan.new_row(names[plan], slot, slot, status="skipped", **skip._asdict())
        for (plan, slot), skip in found.items()
        if (plan.task_id, plan.scope, slot) not in claimed
    ]
    runs.add(tx, rows)
