"""Explaining a skip, for every cause but a lock."""

from datetime import datetime

from scheduler_core.diagnosis.answers import Explanation, Fix, turn_off_fix
from scheduler_core.diagnosis.why.context import WhyContext
from scheduler_core.reasons import Skip
from scheduler_core.scheduling.run_or_skip import blocking_switch, decide
from scheduler_core.store import switches
from scheduler_core.store.models import Switch


def skip_ahead(context: WhyContext, instant: datetime) -> Skip | None:
    """What a tick of this code decides now or later, short of conditions and the lock."""
    in_force = switches.since(context.tx, instant)
    return decide(context.task, context.engine.settings.environment, in_force, instant)


def explain_skip(
    context: WhyContext, opening: str, skip: Skip, slot: datetime, by: datetime | None = None
) -> Explanation:
    """`opening` is followed by the reason. It was decided between the slot and `by`."""
    for switch in switches.during(context.tx, slot, by or slot):
        if switch.task in (None, context.task.name) and switch.skip[:2] == skip[:2]:
            return _switched_off(context, opening, switch)
    return context.answer(skip.cause, f"{opening}: {skip.reason}", _fix(context, skip.cause))


def _fix(context: WhyContext, cause: str) -> Fix | None:
    """Advice on the definition, as long as that still has what caused the skip."""
    task, test_run = context.task, context.test_run_fix
    if cause == "invalid" and task.error:
        return Fix(f"Correct its definition at {task.short_location}.")
    if cause == "environment" and task.environments:
        advice = f"change environments() at {task.short_location}, or SCHEDULE_ENVIRONMENT"
        is_excluded = context.engine.settings.environment not in task.environments
        return Fix(f"If it should run here, {advice}.") if is_excluded else test_run
    if cause == "ran_earlier":
        return None
    if cause == "max_instances" and context.is_defined:
        advice = f"add timeout() or max_instances() at {task.short_location}"
        return Fix(f"Stop any runs that hang, and {advice}.")
    if cause in ("condition", "condition_error") and task.conditions and test_run:
        verb = "Check" if cause == "condition" else "Correct"
        advice = f"{verb} its condition at {task.short_location}; a test-run ignores it."
        return test_run._replace(advice=advice)
    return test_run


def _switched_off(context: WhyContext, opening: str, switch: Switch) -> Explanation:
    tx, at = context.tx, context.at
    until = f"until {at(switch.ends_at)}" if switch.ends_at else "until further notice"
    sentence = f"{opening}: {switch.skip.reason} (from {at(switch.started_at)} {until})"
    alike = [each for each in switches.active(tx) if each.kind == switch.kind]
    is_blocked = blocking_switch(context.task, alike, tx.now)
    found = context.answer(
        switch.kind, sentence, turn_off_fix(switch) if is_blocked else context.test_run_fix
    )
    return found if is_blocked or switch.covers(tx.now) else found.adding("That has ended since.")
