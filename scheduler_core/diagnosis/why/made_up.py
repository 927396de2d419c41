"""Whether a later run made up for a slot that did not do its work."""

from datetime import datetime

from scheduler_core.diagnosis.answers import Explanation, logs_fix
from scheduler_core.diagnosis.why.context import WhyContext
from scheduler_core.reasons import GONE
from scheduler_core.runner.liveness import with_liveness
from scheduler_core.store import task_past
from scheduler_core.store.models import NOT_STARTED, Run

_MOST_TOLD = 3
_ENDINGS = {
    "queued": "has not started yet",
    "running": "is still running",
    **{state: f"is {state}: {words}" for state, words in GONE.items()},
    "timed_out": "timed out",
    "lost": "was lost",
    "stopped": "was stopped",
    "skipped": "was skipped",
    "missed": "was missed",
}


def add_what_made_it_up(context: WhyContext, found: Explanation, scope: str) -> Explanation:
    row = found.run
    if not found.slot or found.cause == "pruned" or (row and (row.succeeded or row.is_live)):
        return found
    if not (later := runs_making_up(context, found.slot, scope, row)):
        return found
    run = next((each for each in later if each.succeeded), later[-1])
    told = [describe_run(context, each) for each in later if each in (run, *later[-_MOST_TOLD:])]
    found = found._replace(made_up_by=run, evidence=(*told, *found.evidence))
    is_under_way = run.is_live and not with_liveness(run, context.tx.now).is_gone
    if found.fix and found.fix.action == "test-run" and (run.succeeded or is_under_way):
        advice = f"Read the output of run {run.id}."
        return found._replace(fix=logs_fix(run)._replace(advice=advice))
    return found


def runs_making_up(context: WhyContext, slot: datetime, scope: str, row: Run | None) -> list[Run]:
    """The test-runs before the next slot, and the catch-up that ended a series of misses."""
    tx, task_id = context.tx, context.task_id
    following = task_past.row_after(tx, task_id, scope, slot)
    # A row may have outlived the timetable that had its slot.
    own = [each.next_after(slot) for each in context.schedules.timetables_at(slot)]
    # A task that has lost its times has no next slot, and not every later run makes this one up.
    ends = [context.schedules.next_after(slot), following and following.slot]
    ends = ends if any(ends) else own
    end = min(filter(None, ends), default=None)
    tried = [
        run
        for run in task_past.rows_from(tx, task_id, (row and row.started_at) or slot, end)
        if run.is_test_run and run.due_at != end and (not scope or run.host == scope)
    ]
    if row and row.status == "missed" and following and following.trigger == "catch_up":
        tried.append(following)
    return [run for run in tried if run.status not in NOT_STARTED]


def describe_run(context: WhyContext, run: Run) -> str:
    """A test-run or a catch-up: by whom, when, and how it ended."""
    if run.is_test_run:
        subject = f"A test-run by {run.requested_by}"
    else:
        subject = f"A catch-up for {context.at(run.due_at)}"
    if run.started_at:
        when = f"started at {context.at(run.started_at)} on {run.host}"
    else:
        when = f"was asked for at {context.at(run.asked_at or run.due_at)}"
    ending = _ENDINGS.get(state := with_liveness(run, context.tx.now).state, state)
    reason = f": {run.reason}" if run.reason and run.status in ("failed", "skipped") else ""
    return f"{subject} (run {run.id}) {when}, and {ending}{reason.rstrip('.')}."
