"""Explaining a slot that has no row."""

from datetime import datetime

from scheduler_core.clock import minute_number
from scheduler_core.diagnosis.answers import INSTALL_CRON, SEE_DOCTOR, Explanation, Fix
from scheduler_core.diagnosis.why.context import WhyContext
from scheduler_core.status.ticks import TickHealth
from scheduler_core.store import plan_periods, plans
from scheduler_core.time_limits import CLAIM_WINDOW
from scheduler_core.timing.durations import format_duration


def explain_missing_run(context: WhyContext, slot: datetime, ticks: TickHealth) -> Explanation:
    """`ticks` are those of the hosts that could have claimed it."""
    return _explain(context, slot, ticks)._replace(slot=slot)


def explain_ticks(context: WhyContext, ticks: TickHealth, opening: str) -> Explanation | None:
    """None if ticks come every minute."""
    settings = context.engine.settings
    if ticks.problem is None:
        return None
    if ticks.problem == "never_ticked":
        sentence = f"{opening}: cron has never ticked"
        return context.answer(ticks.problem, sentence, INSTALL_CRON).adding(
            f"The database holds no tick for the environment {settings.environment}."
        )
    if ticks.problem == "ticks_rare":
        cause = f"cron ticks only every {format_duration(ticks.period)}"
    else:
        cause = f"{'`schedule work`' if ticks.is_from_work else 'cron'} has stopped"
    sentence = f"{opening}: {cause}; {ticks.describe_last_tick(settings.zone)}"
    return context.answer(ticks.problem, sentence, SEE_DOCTOR)


def _explain(context: WhyContext, slot: datetime, ticks: TickHealth) -> Explanation:
    task, when = context.task, context.at(slot)
    # None if ticks do not have the task under its present timetable.
    plan = ticks.latest and plans.stored_plans(context.tx, [task], ticks.latest.name).get(task.name)
    ended_at = plan and plan_periods.end_of(context.tx, plan)
    # Beside another release, a plan ends and resumes with every tick.
    if ended_at and ended_at <= slot <= context.now - CLAIM_WINDOW:
        plan = None
    if plan and slot < plan.since:
        sentence = (
            f"{when} came before ticks took up this task with this schedule, "
            f"which was at {context.at(plan.since)}"
        )
        return context.answer("before_defined", sentence, context.test_run_fix)
    if plan and slot <= plan.settled_through:
        advice = (
            "To keep more, raise SCHEDULE_KEEP_FOR, SCHEDULE_KEEP_RUNS or SCHEDULE_KEEP_OUTPUT."
        )
        return context.answer("pruned", f"The record of {when} has been pruned", Fix(advice))
    if plan and (skip := context.skip_at(slot)):
        return context.skipped(f"{when} is skipped", skip, slot)
    if no_ticks := explain_ticks(context, ticks, f"{when} did not start"):
        return no_ticks
    ours = context.engine.tasks.fingerprint
    ticked = [host for host in ticks.hosts if minute_number(slot) in host.recent_minutes]
    if not plan or (ticked and all(host.fingerprint != ours for host in ticked)):
        sentence = f"{when} did not start: the ticks do not have this task with this schedule"
        return context.answer("not_registered", sentence, SEE_DOCTOR).adding(
            "Either it is newer than the last tick, or cron runs other code than this process."
        )
    closes_at = slot + CLAIM_WINDOW
    if context.now >= closes_at:
        sentence = f"{when} was missed: no tick claimed it, and a later one will record that"
        return context.answer("missed", sentence, context.test_run_fix)
    asking = ticked and task.has_callable_conditions
    state = "its conditions are being asked" if asking else "no tick has claimed it yet"
    sentence = f"{when} has not started: {state}, and it is missed at {context.at(closes_at)}"
    return context.answer("pending", sentence)
