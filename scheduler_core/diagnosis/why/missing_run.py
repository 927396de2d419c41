"""Explaining a slot that has no row."""

from collections.abc import Sequence
from datetime import datetime

from scheduler_core.diagnosis.answers import Explanation, Fix
from scheduler_core.diagnosis.why import ticks
from scheduler_core.diagnosis.why.context import WhyContext
from scheduler_core.diagnosis.why.skips import explain_skip
from scheduler_core.reasons import Skip
from scheduler_core.store import task_past
from scheduler_core.store.models import Run
from scheduler_core.store.task_past import Period
from scheduler_core.time_limits import CLAIM_WINDOW

KEEP_MORE = Fix(
    "To keep more, raise SCHEDULE_KEEP_FOR, SCHEDULE_KEEP_RUNS or SCHEDULE_KEEP_OUTPUT."
)


def explain_missing_run(
    context: WhyContext, slot: datetime, period: Period, earlier: Sequence[Run]
) -> Explanation:
    """`period` has the slot, and `earlier` are the last rows before it."""
    when, scope = context.at(slot), period.scope
    if slot <= period.settled_through:
        # The oldest rows go first.
        if all(row.is_live for row in earlier):
            return context.answer("pruned", f"The record of {when} has been pruned", KEEP_MORE)
        return context.answer("not_recorded", f"What happened at {when} is not recorded")
    is_open = context.now < slot + CLAIM_WINDOW
    opening = f"{when} has not started" if is_open else f"{when} did not start"
    reasons = context.unclaimed(slot, slot)
    outcome = reasons.of(context.task._replace(timetable=period.timetable), scope, slot)
    if outcome.status == "skipped":
        skip = Skip(outcome.cause or "", outcome.reason or "")
        return explain_skip(context, f"{when} is skipped", skip, slot)
    if outcome.cause != "no_tick":
        failed = ticks.explain_failure(context, opening, outcome)
        if task_past.row_after(context.tx, context.task_id, scope, slot):
            # Ticks work again, and of several slots that are owed they start only the latest.
            failed = ticks.explain_failure(context, f"{when} did not start", outcome)
            failed = failed._replace(fix=context.test_run_fix)
        return failed.adding(*ticks.failures_at(context, slot, scope))
    health = ticks.ticks_of(context, scope)
    if ticks.is_explained_by_ticks(health, slot) and (
        found := ticks.explain_ticks(context, health, opening)
    ):
        return found
    if is_open:
        found = context.answer("pending", f"{opening}: no tick has claimed it yet")
        unless = ", except to catch up" if context.task.catch_up else ""
        return found.adding(f"No tick claims it after {context.at(slot + CLAIM_WINDOW)}{unless}.")
    # Ticks cannot tell a task that was removed from one that a failing function would add.
    is_doubtful = not context.is_defined and any(each.definer for each in reasons.failures)
    found = context.answer(
        "not_recorded" if is_doubtful else "missed",
        f"{opening}, and the cause is not recorded",
        context.test_run_fix,
    )
    return found.adding(*ticks.facts_about(context, slot, scope))
