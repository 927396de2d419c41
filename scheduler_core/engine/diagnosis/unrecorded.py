"""Explaining a slot that has no row."""

from collections.abc import Sequence
from datetime import datetime

from scheduler_core.clock import minute_number
from scheduler_core.engine.decision import has_callable_conditions
from scheduler_core.engine.diagnosis.answers import INSTALL_CRON, SEE_DOCTOR, Explanation, Fix
from scheduler_core.engine.diagnosis.inquiry import Inquiry
from scheduler_core.engine.diagnosis.rhythm import Rhythm
from scheduler_core.store import evidence
from scheduler_core.store.limits import CLAIM_WINDOW
from scheduler_core.store.records import Host
from scheduler_core.timing.durations import format_duration


def explain_gap(inquiry: Inquiry, slot: datetime, hosts: Sequence[Host]) -> Explanation:
    """`hosts` are those that could have claimed it."""
    return _explain(inquiry, slot, hosts)._replace(slot=slot)


def without_ticks(inquiry: Inquiry, hosts: Sequence[Host], opening: str) -> Explanation | None:
    """None if ticks come every minute."""
    rhythm, settings = Rhythm.of(hosts, inquiry.tx.now), inquiry.engine.settings
    last_tick = rhythm.last_tick(settings.zone)
    if rhythm.state == "never":
        sentence = f"{opening}: cron has never ticked"
        return inquiry.answer("never_ticked", sentence, INSTALL_CRON).adding(
            f"The database holds no tick for the environment {settings.environment}."
        )
    if rhythm.state == "stopped":
        what = "`schedule work`" if rhythm.is_from_work else "cron"
        sentence = f"{opening}: {what} has stopped; {last_tick}"
        return inquiry.answer("cron_stopped", sentence, SEE_DOCTOR)
    if rhythm.state == "rare":
        sentence = f"{opening}: cron ticks only every {format_duration(rhythm.period)}"
        return inquiry.answer("ticks_rare", f"{sentence}; {last_tick}", SEE_DOCTOR)
    return None


def _explain(inquiry: Inquiry, slot: datetime, hosts: Sequence[Host]) -> Explanation:
    task, when = inquiry.task, inquiry.at(slot)
    plan = evidence.plan_of(inquiry.tx, task, hosts[0].name) if hosts else None
    if plan and slot < plan.since:
        sentence = (
            f"{when} came before any tick had this task with this schedule, "
            f"which was at {inquiry.at(plan.since)}"
        )
        return inquiry.answer("before_defined", sentence, inquiry.run_now)
    if plan and slot <= plan.settled_through:
        advice = (
            "To keep more, raise SCHEDULE_KEEP_FOR, SCHEDULE_KEEP_RUNS or SCHEDULE_KEEP_OUTPUT."
        )
        return inquiry.answer("pruned", f"The record of {when} has been pruned", Fix(advice))
    if plan and (skip := inquiry.skip_at(slot)):
        return inquiry.skipped(f"{when} is skipped", skip, slot)
    if silence := without_ticks(inquiry, hosts, f"{when} did not start"):
        return silence
    ours = inquiry.engine.tasks.fingerprint
    ticked = [host for host in hosts if minute_number(slot) in host.recent_minutes]
    if not plan or (ticked and all(host.fingerprint != ours for host in ticked)):
        sentence = f"{when} did not start: the ticks do not have this task with this schedule"
        return inquiry.answer("not_registered", sentence, SEE_DOCTOR).adding(
            "Either it is newer than the last tick, or cron runs other code than this process."
        )
    closes_at = slot + CLAIM_WINDOW
    if inquiry.now >= closes_at:
        sentence = f"{when} was missed: no tick claimed it, and a later one will record that"
        return inquiry.answer("missed", sentence, inquiry.run_now)
    asking = ticked and has_callable_conditions(task)
    state = "its conditions are being asked" if asking else "no tick has claimed it yet"
    sentence = f"{when} has not started: {state}, and it is missed at {inquiry.at(closes_at)}"
    return inquiry.answer("pending", sentence)
