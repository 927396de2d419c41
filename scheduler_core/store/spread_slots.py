"""The slots that ran before a change of their spread moved them later."""

from collections.abc import Mapping
from datetime import datetime, timedelta

from sqlalchemy import select

from scheduler_core.reasons import Cause, Skip
from scheduler_core.store import runs
from scheduler_core.store.models import NOT_STARTED
from scheduler_core.store.plans import Plan
from scheduler_core.store.stored_timetables import timetable_from
from scheduler_core.store.tables import plans
from scheduler_core.store.transaction import Transaction, batches
from scheduler_core.timing.timetable import Timetable


def ran_earlier(
    tx: Transaction, wanted: Mapping[Plan, tuple[Timetable, datetime]]
) -> dict[Plan, Skip]:
    """`wanted` has a slot of each plan. Without this, adding spread() could repeat a day's run."""
    by_task = {(plan.task_id, plan.scope): plan for plan in wanted}
    earlier: dict[tuple[int, str, datetime | None], Plan] = {}
    query = select(plans.c.task_id, plans.c.scope, plans.c.definition, plans.c.since)
    for batch in batches(wanted):
        task_ids, own = [plan.task_id for plan in batch], [plan.id for plan in batch]
        others = query.where(plans.c.task_id.in_(task_ids), plans.c.id.not_in(own))
        for task_id, scope, parts, since in tx.execute(others):
            if (plan := by_task.get((task_id, scope))) and (other := timetable_from(parts)):
                timetable, slot = wanted[plan]
                then = slot - max(timetable.offset - other.offset, timedelta(0))
                # A time that both timetables have is one slot, which has one claim.
                if since <= then and other.has(then) and not timetable.has(then):
                    earlier[task_id, scope, then] = plan
    return {
        earlier[key]: Cause.ran_earlier.skip(run.id)
        for key, run in runs.at_slots(tx, list(earlier)).items()
        if key in earlier and run.status not in NOT_STARTED
    }
