"""Findings about overridden timetables, and about tasks that seem to have been renamed."""

from collections.abc import Iterator

from scheduler_core.definition.describe import describe_in_code, describe_override
from scheduler_core.diagnosis.answers import Finding, Fix, command
from scheduler_core.engine import Engine
from scheduler_core.store.task_targets import likely_renames
from scheduler_core.text import moment


def examine_overrides(engine: Engine) -> Iterator[Finding]:
    tasks = engine.tasks
    for name, override in engine.adjustments.overrides.items() if engine.adjustments else ():
        reset = command("reschedule", "--reset", name=name)
        if task := tasks.get(name):
            since = moment(override.set_at, engine.settings.zone)
            message = f"Since {since}, {name} goes by `{override.expression}`"
            message += f". Its timetable is {describe_override(task)}."
            if describe_in_code(task).has_changed:
                advice = "That change has no effect. Reset it, or reschedule it again to keep this."
                yield Finding("override_outdated", "notice", message, Fix(advice, reset))
            else:
                advice = "Go back to the code's timetable when this is no longer needed."
                yield Finding("overridden", "notice", message, Fix(advice, reset))
        elif tasks.complete:
            message = f"The task {name} is gone, and {override.set_by}'s override of it is left."
            advice = "If it was renamed, add renamed_from(). Otherwise remove the override."
            yield Finding("override_orphaned", "notice", message, Fix(advice, reset))


def examine_renames(engine: Engine) -> Iterator[Finding]:
    tasks = engine.tasks
    # While a `define` function fails, a name that seems gone may be one of its tasks'.
    with engine.store.read() as tx:
        found = likely_renames(tx, tasks) if tasks.complete else {}
    for old, task in found.items():
        message = (
            f"{old} is gone, and the new task {task.name} seems to run the same thing. "
            "It has none of the old one's history, lock or switch."
        )
        advice = f"If it was renamed, add .renamed_from({old!r}) at {task.short_location}."
        yield Finding("likely_renamed", "notice", message, Fix(advice))
    for task in tasks:
        if task.name_in_code:
            message = f"This code's {task.name_in_code} is listed as {task.name}, its newer name."
            advice = "Finish the deploy. After a rollback, it has its old name within two hours."
            yield Finding("renamed_elsewhere", "notice", message, Fix(advice))
