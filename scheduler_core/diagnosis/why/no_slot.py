"""Explaining a time at which no timetable on record has a slot."""

from collections.abc import Sequence
from datetime import datetime

from scheduler_core.clock import JUST, MINUTE, minute_of
from scheduler_core.diagnosis.answers import SEE_DOCTOR, Explanation, Fix, command
from scheduler_core.diagnosis.why import ticks
from scheduler_core.diagnosis.why.context import WhyContext
from scheduler_core.diagnosis.why.missing_run import KEEP_MORE
from scheduler_core.diagnosis.why.skips import explain_skip
from scheduler_core.reasons import Cause
from scheduler_core.store.models import Run
from scheduler_core.text import counted, moment
from scheduler_core.time_limits import CLAIM_WINDOW
from scheduler_core.timing.timetable import Timetable


def explain_unknown_time(context: WhyContext, when: datetime, rows: Sequence[Run]) -> Explanation:
    """`rows` stand for slots on both sides of it."""
    sentence = (
        f"Whether it was due at {context.at(when)} is not recorded: no run or skip names "
        "that time, and its schedule of that time may no longer be stored"
    )
    return context.answer("not_recorded", sentence, KEEP_MORE).adding(
        *(
            f"{counted(row.slot_count, 'slot')} from {context.at(row.slot or row.due_at)} "
            f"to {context.at(row.due_at)} were {row.status}: {row.reason}."
            for row in rows
        )
    )


def explain_not_in_force(context: WhyContext, slot: datetime) -> Explanation:
    """For a past slot of this code's timetable, which ticks did not have at the time."""
    when, task = context.at(slot), context.task
    ours = [p for p in context.schedules.periods if p.timetable is task.timetable]
    if later := next((period for period in ours if period.since > slot), None):
        sentence = (
            f"{when} was not one of its slots: ticks did not have this task with this schedule "
            f"then, and took it up at {context.at(later.since)}"
        )
        return context.answer("before_defined", sentence, context.test_run_fix)
    is_open = context.now < slot + CLAIM_WINDOW
    opening = f"{when} has not started" if is_open else f"{when} did not start"
    failures = context.unclaimed(slot, slot).failures_of(task, "")
    # A later tick that did not fail, and still lacked the task, shows that it came afterwards.
    last_tick = context.ticks.latest.last_tick_at if context.ticks.latest else slot
    goes_on = last_tick < slot or context.unclaimed(last_tick, last_tick).failures_of(task, "")
    if failures and goes_on and not context.schedules.covering(slot):
        return ticks.explain_failure(context, opening, failures[0].outcome)
    if ticks.is_explained_by_ticks(context.ticks, slot) and (
        found := ticks.explain_ticks(context, context.ticks, opening)
    ):
        return found
    sentence = f"{opening}: no tick is recorded that had this task with this schedule then"
    return context.answer("not_registered", sentence, SEE_DOCTOR).adding(
        "This code may be newer than the last tick, or ticks may run other code than this process."
    )


def explain_not_due(context: WhyContext, instant: datetime) -> Explanation:
    task, schedules, when = context.task, context.schedules, context.at(instant)
    is_past = instant <= context.now
    then = schedules.timetables_at(instant) if is_past else []
    timetable = task.timetable if task.timetable in then or not then else then[-1]
    if timetable is None:
        return explain_no_times(context, instant)
    if schedules.periods:
        slots = schedules.latest_through(minute_of(instant) - JUST), schedules.next_after(instant)
    else:
        slots = timetable.latest_through(instant - JUST), timetable.next_after(instant)
    nearest = [moment(slot, timetable.zone) for slot in slots if slot]
    ruled_out = _what_rules_out(timetable, minute_of(instant))
    if timetable is task.timetable:
        sentence = f"It is not due at {when}: {ruled_out}it goes by {task.timezone}"
    else:
        sentence = f"It was not due at {when}: {ruled_out}it went by {timetable.zone.key}"
    if nearest:
        verb = "slots are" if len(nearest) > 1 else "slot is"
        sentence += f", where its nearest {verb} {' and '.join(nearest)}"
    advice = f"If that is not meant, change its times or its zone at {task.short_location}."
    fix = Fix(advice, command("upcoming", name=task.name))
    if task.override:
        advice = "If that is not meant, go back to the code's timetable."
        fix = Fix(advice, command("reschedule", "--reset", name=task.name))
    return context.answer("not_due", sentence, fix if timetable is task.timetable else None)


def _what_rules_out(timetable: Timetable, minute: datetime) -> str:
    """The start of a clause, if the timetable would have this slot but for one of its dates."""
    without = {
        "except_dates() leaves that day out": {"excepted": None},
        "that is before its starting()": {"starting": None},
        "that is after its ending()": {"ending": None},
    }
    for cause, change in without.items() if not timetable.only_slot else ():
        if timetable.with_extras(**change).span(minute - JUST, minute + MINUTE - JUST):
            return f"{cause}; "
    return ""


def explain_no_times(context: WhyContext, instant: datetime) -> Explanation:
    """For a task that has no timetable in this code."""
    if not context.is_defined:
        return explain_absence(context)
    if context.task.error:
        skip = Cause.invalid.skip(error=context.task.error)
        return explain_skip(context, "It does not run", skip, instant)
    if context.task.startup:
        sentence = "It has no times: it runs when a host's scheduler first ticks after a boot"
        return context.answer("at_startup", sentence, context.test_run_fix).adding(
            "A task that a deploy has added waits for the next boot."
        )
    sentence = "It has no slots: it runs only on demand"
    return context.answer("on_demand", sentence, context.test_run_fix)


def explain_absence(context: WhyContext) -> Explanation:
    """For a task that is stored, and that this code does not define."""
    failures, fix = context.engine.tasks.failures, Fix("See what is defined.", command("list"))
    ends = [period.ended_at for period in context.schedules.periods]
    was_removed = bool(ends) and all(ends)
    definers = context.unclaimed(context.now, context.now).definers_of(context.task)
    failing = next((definer for definer in definers if definer in failures), None)
    if failing and not was_removed:
        sentence = f"It is missing here: its define function {failing} {failures[failing]}"
        return context.answer("define_failed", sentence, fix)
    found = context.answer("removed", "This code does not define it, though it has a history", fix)
    if failing:
        sentence = "It is absent, and whether this code would add it again is not known"
        found = context.answer("not_recorded", sentence, fix)
    if was_removed:
        found = found.adding(f"Ticks have not had it since {context.at(max(filter(None, ends)))}.")
    return found.adding(*(f"The define function {f} {problem}." for f, problem in failures.items()))
