"""What has been asked of a task, and is still to come."""

from scheduler_core.diagnosis.answers import Explanation
from scheduler_core.diagnosis.why.context import WhyContext
from scheduler_core.status.backfills import list_backfills
from scheduler_core.status.requests import waiting_runs

_MOST_TOLD = 3


def add_waiting_requests(context: WhyContext, found: Explanation) -> Explanation:
    """Call this with no transaction open."""
    engine, name, lines = context.engine, context.task.name, []
    for status in list_backfills(engine, _MOST_TOLD, name, ended_too=False):
        waits = f", and waits for {status.waiting_for}" if status.waiting_for else ""
        done = f"{status.done:,} of its {status.total:,} slots"
        lines.append(f"Backfill {status.backfill.id} has done {done}{waits}.")
    for one_off, _, waiting_for in waiting_runs(engine, 1, name):
        when = context.at(one_off.due_at)
        lines.append(f"Its next one-off run is for {when}, and waits for {waiting_for}.")
    return found.adding(*lines)
