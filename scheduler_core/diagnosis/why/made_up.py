"""Whether a later run made up for a slot that did not do its work."""

from datetime import datetime

from scheduler_core.diagnosis.answers import Explanation, logs_fix, run_slot_fix
from scheduler_core.diagnosis.why.context import WhyContext
from scheduler_core.reasons import GONE
from scheduler_core.runner.dependencies import Dependencies
from scheduler_core.runner.liveness import with_liveness
from scheduler_core.store import backfills, task_past
from scheduler_core.store.models import NOT_STARTED, Run

_MOST_TOLD = 3
KINDS = {"manual": "test-run", "backfill": "backfill run", "one_off": "one-off run"}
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
    """And how to run the slot, if nothing has."""
    row, slot = found.run, found.slot
    if not slot or slot > context.now or (row and (row.succeeded or row.is_live)):
        return found
    reruns = task_past.reruns(context.tx, context.task_id, slot, slot)
    later = [run for run in reruns if scope in ("", run.scope) and not run.was_refused]
    is_done = any(run.succeeded or _is_under_way(context, run) for run in later)
    in_backfills = backfills.slots_of_task(context.tx, context.task.name, slot, slot)
    if queued := [e for e, _ in in_backfills if e.status == "waiting" and e.scope in ("", scope)]:
        found = found.adding(f"Backfill {queued[0].backfill_id} has it queued.")
        is_moot = found.fix and found.fix.action == "test-run"
        found = found._replace(fix=None) if is_moot else found
    elif not is_done and found.cause not in ("pruned", "pending"):
        found = _with_slot_to_run(context, found, slot, later[-1] if later else None)
    if found.cause != "pruned":
        later = sorted([*later, *runs_making_up(context, slot, scope, row)], key=lambda r: r.id)
    if not later:
        return found
    # A run for this very slot says more than one that merely came after it.
    run = max(later, key=lambda each: (each.succeeded, each.asked_slot is not None, each.id))
    told = [describe_run(context, each) for each in later if each in (run, *later[-_MOST_TOLD:])]
    found = found._replace(made_up_by=run, evidence=(*told, *found.evidence))
    if run.succeeded and run.asked_slot and run.started_at:
        who = f"by {run.requested_by} at {context.at(run.started_at)}"
        found = found._replace(sentence=f"{found.sentence} It was made up {who}.")
    is_moot = is_done or (found.fix and found.fix.action == "test-run")
    if is_moot and (run.succeeded or _is_under_way(context, run)):
        advice = f"Read the output of run {run.id}."
        return found._replace(fix=logs_fix(run)._replace(advice=advice))
    return found


def _is_under_way(context: WhyContext, run: Run) -> bool:
    return run.is_live and not with_liveness(run, context.tx.now).is_gone


def _with_slot_to_run(
    context: WhyContext, found: Explanation, slot: datetime, last: Run | None
) -> Explanation:
    task, zone, fix = context.task, context.engine.settings.zone, found.fix
    if not context.test_run_fix:
        return found
    is_plain = not fix or fix.action == "test-run"
    if unmet := Dependencies(context.engine, context.tx).unmet(task, slot, ""):
        upstream = context.engine.tasks.get(unmet.task)
        if not (is_plain and unmet.skip and unmet.slot and upstream and not upstream.error):
            return found._replace(fix=None) if is_plain else found
        advice = f"First run the slot of {unmet.task} that it needs, {context.at(unmet.slot)}."
        return found._replace(
            fix=run_slot_fix(unmet.task, unmet.slot, zone)._replace(advice=advice)
        )
    run_slot = run_slot_fix(task.name, slot, zone, last)
    if fix and fix.action == "test-run" and fix != context.test_run_fix:
        run_slot = run_slot._replace(advice=fix.advice)
    return found._replace(run_slot=run_slot, fix=run_slot if is_plain else fix)


def runs_making_up(context: WhyContext, slot: datetime, scope: str, row: Run | None) -> list[Run]:
    """The plain test-runs before the next slot, and the catch-up that ended a series of misses."""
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
        if run.is_test_run
        and not run.for_slot
        and run.due_at != end
        and (not scope or run.host == scope)
    ]
    if row and row.status == "missed" and following and following.trigger == "catch_up":
        tried.append(following)
    return [run for run in tried if run.status not in NOT_STARTED]


def describe_run(context: WhyContext, run: Run) -> str:
    """A run that was asked for, or a catch-up: by whom, when, and how it ended."""
    if run.is_requested:
        slot = f" for {context.at(run.for_slot)}" if run.for_slot else ""
        subject = f"A {KINDS[run.trigger]}{slot} by {run.requested_by}"
    else:
        subject = f"A catch-up for {context.at(run.due_at)}"
    if run.started_at:
        when = f"started at {context.at(run.started_at)} on {run.host}"
    else:
        when = f"was asked for at {context.at(run.asked_at or run.due_at)}"
    ending = _ENDINGS.get(state := with_liveness(run, context.tx.now).state, state)
    reason = f": {run.reason}" if run.reason and run.status in ("failed", "skipped") else ""
    return f"{subject} (run {run.id}) {when}, and {ending}{reason.rstrip('.')}."
