"""What blocks a task now, or else what happened to its latest slot."""

from collections.abc import Sequence

from scheduler_core.diagnosis.answers import Explanation
from scheduler_core.diagnosis.why import no_slot
from scheduler_core.diagnosis.why.context import WhyContext
from scheduler_core.diagnosis.why.made_up import describe_run
from scheduler_core.diagnosis.why.run import explain_row
from scheduler_core.diagnosis.why.skips import explain_skip, skip_ahead
from scheduler_core.diagnosis.why.slot import HARMLESS, explain_time
from scheduler_core.diagnosis.why.ticks import explain_present_ticks
from scheduler_core.store import history
from scheduler_core.store.models import Run
from scheduler_core.time_limits import CLOCK_TOLERANCE, TICK_OVERDUE_AFTER

_ROWS_LOOKED_AT = 5


def explain_present(context: WhyContext) -> Explanation:
    task, tx = context.task, context.tx
    # A run that a wrong clock started lies in the future, and is not the latest.
    until = tx.now + CLOCK_TOLERANCE
    recent = history.page_of_runs(tx, _ROWS_LOOKED_AT, name=task.name, until=until)
    if not context.is_defined:
        last = [explain_row(context, row, row.slot and row.due_at).sentence for row in recent[:1]]
        return no_slot.explain_absence(context).adding(*last)
    test_run = explain_row(context, recent[0], None) if recent and recent[0].is_requested else None
    if task.is_finished(context.now):
        # Neither ticks nor switches matter to it any more.
        return _at_its_end(context, _latest(context, recent), test_run)
    if task.timetable:
        latest = _unless_ticks_fail(context, _latest(context, recent))
    elif task.startup and (at_boot := [row for row in recent if row.slot]):
        latest = explain_time(context, at_boot[0].due_at)
    else:
        latest = test_run or no_slot.explain_no_times(context, context.now)
    if test_run and latest.cause == "not_due" and test_run.cause not in HARMLESS:
        # The task has had no slot yet, and this is the only thing that went wrong.
        latest = test_run.adding(latest.sentence)
    elif test_run and test_run.run not in (latest.run, latest.made_up_by):
        latest = latest.adding(test_run.sentence)
    skip = skip_ahead(context, tx.now)
    if skip is None or (latest.cause == skip.cause and latest.run):
        return latest
    # No switch applies to a test-run, which is all that an on-demand task has.
    if not (task.timetable or task.startup or task.error):
        return latest
    found = explain_skip(context, "It does not run", skip, tx.now)
    is_different = task.timetable and latest.cause != skip.cause
    return _before(context, found, latest) if is_different else found


def _at_its_end(
    context: WhyContext, last: Explanation, test_run: Explanation | None
) -> Explanation:
    finished = context.answer("finished", "It has finished: its last slot has passed")
    was_owed = last.cause != "not_due" and (context.task.only_slot or context.schedules.periods)
    found = last.adding(finished.sentence) if was_owed else finished
    return found.adding(test_run.sentence) if test_run else found


def _latest(context: WhyContext, recent: Sequence[Run]) -> Explanation:
    schedules, now = context.schedules, context.now
    with_rows = [run.due_at for run in recent if not run.is_requested and run.due_at <= now]
    slot = max(filter(None, [schedules.latest_through(now), *with_rows]), default=None)
    found = explain_time(context, slot) if slot else None
    by_this_code = schedules.present and schedules.present.latest_through(now)
    if by_this_code and not (slot and slot >= by_this_code):
        not_in_force = explain_time(context, by_this_code)
        if not schedules.is_taken_up:
            return _before(context, not_in_force, found) if found else not_in_force
        return (found or no_slot.explain_not_due(context, now)).adding(not_in_force.sentence)
    if slot and found and found.cause == "pending":
        # A frequent task nearly always has a slot whose tick is still booting.
        earlier = max(with_rows, default=None)
        if earlier and slot - TICK_OVERDUE_AFTER < earlier < slot:
            return explain_time(context, earlier).adding(found.sentence)
    return found or no_slot.explain_not_due(context, now)


def _unless_ticks_fail(context: WhyContext, found: Explanation) -> Explanation:
    is_rare = context.ticks.problem == "ticks_rare"
    opening = "Slots can be missed" if is_rare else "Its next slot may not start"
    no_ticks = explain_present_ticks(context, opening)
    if no_ticks is None or no_ticks.cause == found.cause:
        return found
    if not is_rare and found.cause in HARMLESS and found.cause != "running":
        return _before(context, no_ticks, found)
    return found.adding(no_ticks.sentence)


def _before(context: WhyContext, first: Explanation, second: Explanation) -> Explanation:
    """One answer, with the gist of another as its evidence."""
    made_up = [describe_run(context, second.made_up_by)] if second.made_up_by else []
    return first.adding(second.sentence, *made_up)
