"""What happened at a time: finding its slot, and the row of each server that had it."""

from datetime import datetime

from scheduler_core.clock import JUST, MINUTE, minute_of
from scheduler_core.diagnosis.answers import Explanation
from scheduler_core.diagnosis.why import no_slot
from scheduler_core.diagnosis.why.context import WhyContext
from scheduler_core.diagnosis.why.made_up import add_what_made_it_up, describe_run
from scheduler_core.diagnosis.why.missing_run import explain_missing_run
from scheduler_core.diagnosis.why.run import explain_row
from scheduler_core.diagnosis.why.skips import explain_skip, skip_ahead
from scheduler_core.diagnosis.why.ticks import explain_present_ticks
from scheduler_core.store import task_past
from scheduler_core.store.models import Run

# The causes that call for nobody's attention.
HARMLESS = (
    *("succeeded", "ran_elsewhere", "running", "queued", "pending", "upcoming"),
    *("not_due", "on_demand", "at_startup", "finished", "before_defined", "pruned", "not_recorded"),
)

# By scope, the last rows that begin at or before some time.
_Rows = dict[str, list[Run]]


def explain_time(context: WhyContext, instant: datetime) -> Explanation:
    """A time such as 03:00:20 means the slot of 03:00, unless the task had a later one."""
    start, schedules, timetable = minute_of(instant), context.schedules, context.task.timetable
    rows = _rows_through(context, instant)
    recent = [row for some in rows.values() for row in some if row.due_at >= start]
    named = [slot for row in recent for slot in (row.slot, row.due_at)]
    moved = [
        span.last
        for each in dict.fromkeys(period.timetable for period in schedules.periods)
        if each and (span := each.span(start - JUST, instant))
        if any(schedules.stands_for(row, span.last) for row in recent)
    ]
    candidates = (schedules.latest_through(instant), *named, *moved)
    if slot := max((s for s in candidates if s and start <= s <= instant), default=None):
        is_upcoming = slot > context.now and slot not in named
        return _upcoming(context, slot) if is_upcoming else _explain_slot(context, slot, rows)
    if start <= context.now and not schedules.is_complete_at(instant):
        found = no_slot.explain_unknown_time(context, instant, recent)
    elif timetable and (span := timetable.span(start - JUST, instant)):
        found = no_slot.explain_not_in_force(context, span.last)._replace(slot=span.last)
        return add_what_made_it_up(context, found, "")
    else:
        found = no_slot.explain_not_due(context, instant)
    in_minute = task_past.rows_from(context.tx, context.task_id, start, start + MINUTE - JUST)
    return found.adding(*(describe_run(context, run) for run in in_minute if run.is_requested))


def _rows_through(context: WhyContext, instant: datetime) -> _Rows:
    tx, task_id = context.tx, context.task_id
    scopes = {"", *(period.scope for period in context.schedules.covering(minute_of(instant)))}
    scopes |= {period.scope for period in context.schedules.covering(instant)}
    scopes |= task_past.scopes_from(tx, task_id, minute_of(instant))
    return {scope: task_past.rows_through(tx, task_id, scope, instant) for scope in sorted(scopes)}


def _explain_slot(context: WhyContext, slot: datetime, rows: _Rows) -> Explanation:
    schedules = context.schedules
    periods = {period.scope: period for period in schedules.having(slot)}
    answers = {}
    for scope, earlier in rows.items():
        if row := next((row for row in earlier if schedules.stands_for(row, slot)), None):
            answers[scope] = explain_row(context, row, slot)
        elif scope in periods:
            before = [row for row in earlier if row.due_at < slot]
            answers[scope] = explain_missing_run(context, slot, periods[scope], before)
    # The plans of a server that is gone never end.
    gone = {host.name for host in context.ticks.hosts if host.is_retired(slot)}
    expected = {s: found for s, found in answers.items() if found.run or s not in gone} or answers
    answers = {
        scope: add_what_made_it_up(context, found._replace(slot=slot), scope)
        for scope, found in expected.items()
    }
    worst = min(answers.values(), key=lambda a: (a.cause in HARMLESS, a.run is None))
    if set(answers) == {""} or (context.task.startup and len(answers) == 1):
        return worst
    return worst.adding(*(f"On {s or 'one server'}: {a.sentence}" for s, a in answers.items()))


def _upcoming(context: WhyContext, slot: datetime) -> Explanation:
    when = context.at(slot)
    if skip := skip_ahead(context, slot):
        found = explain_skip(context, f"{when} will be skipped", skip, slot)
    else:
        no_ticks = explain_present_ticks(context, f"{when} may not start")
        found = no_ticks or context.answer("upcoming", f"{when} is still to come")
    return found._replace(slot=slot)
