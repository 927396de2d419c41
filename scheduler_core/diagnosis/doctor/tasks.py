"""Findings about tasks: invalid ones, ones that need a shared database, and their switches."""

from collections.abc import Iterator

from scheduler_core.diagnosis.answers import Finding, Fix, turn_off_fix
from scheduler_core.engine import Engine
from scheduler_core.status.tasks import Snapshot, unshared_store_warning


def examine_definitions(engine: Engine) -> Iterator[Finding]:
    for task in engine.tasks.invalid:
        fix = Fix(f"Correct its definition at {task.location}.")
        yield Finding("invalid", "problem", task.invalid_message, fix)


def examine_tasks(engine: Engine, snapshot: Snapshot) -> Iterator[Finding]:
    if warning := unshared_store_warning(engine):
        advice = "Share a database; or, with one server only, drop on_one_server()."
        yield Finding("store_not_shared", "problem", warning, Fix(advice))
    tasks = engine.tasks
    for switch in snapshot.switches:
        if not (fix := turn_off_fix(switch)):
            continue
        if switch.task is None:
            message = f"Tasks are being skipped: {switch.skip.reason}."
            yield Finding(switch.kind, "notice", message, fix)
        elif tasks.complete and not tasks.get(switch.task):
            message = (
                f"The task {switch.task} is gone, and its switch is left "
                f"({switch.skip.reason}). "
                "If it was renamed, it runs under the new name."
            )
            yield Finding("switch_orphaned", "problem", message, fix._replace(advice="Remove it."))
