"""Findings about tasks: invalid ones, a shared database, stuck locks, switches and waits."""

from collections.abc import Iterator

from scheduler_core.diagnosis.answers import Finding, Fix, clear_lock_fix, command, turn_off_fix
from scheduler_core.engine import Engine
from scheduler_core.reasons import GONE
from scheduler_core.status.requests import requested_tasks
from scheduler_core.status.tasks import Snapshot, unshared_store_warning
from scheduler_core.store.models import Run
from scheduler_core.text import listed
from scheduler_core.time_limits import WAITING_TOO_LONG


def examine_definitions(engine: Engine) -> Iterator[Finding]:
    for task in engine.tasks.invalid:
        fix = Fix(f"Correct its definition at {task.short_location}.")
        yield Finding("invalid", "problem", task.invalid_message, fix)


def examine_tasks(engine: Engine, snapshot: Snapshot) -> Iterator[Finding]:
    if warning := unshared_store_warning(engine):
        advice = "Share a database; or, with one server only, drop on_one_server()."
        yield Finding("store_not_shared", "problem", warning, Fix(advice))
    yield from (_examine_gone_run(snapshot, run) for run in snapshot.gone)
    yield from _examine_places(snapshot)
    tasks = engine.tasks
    if tasks.complete and (gone := sorted(n for n in requested_tasks(engine) if not tasks.get(n))):
        message = f"Runs have been asked of {listed(gone)}, which this code does not define."
        advice = "Define the task again before their time, or cancel them."
        yield Finding("requests_orphaned", "notice", message, Fix(advice, command("waiting")))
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
                "If it was renamed without renamed_from(), it runs under the new name."
            )
            yield Finding("switch_orphaned", "problem", message, fix._replace(advice="Remove it."))


def _examine_gone_run(snapshot: Snapshot, run: Run) -> Finding:
    holder = f"{run.id} on {run.host} is {run.state}: {GONE[run.state]}"
    if not snapshot.lock_of(run.id):
        fix = Fix("Ticks record it as lost by themselves.", None, "logs", run.name, run.id)
        return Finding(
            "run_gone", "notice", f"{run.name} is stored as running, but run {holder}.", fix
        )
    fix = clear_lock_fix(run, run.state)
    return Finding("lock_stuck", "problem", f"The lock of {run.name} is stuck. Run {holder}.", fix)


def _examine_places(snapshot: Snapshot) -> Iterator[Finding]:
    live = [run for runs in snapshot.live.values() for run in runs]
    since = snapshot.now - WAITING_TOO_LONG
    waiting = [r for r in live if r.waits_for == "place" and (r.not_before or since) < since]
    if not waiting:
        return
    hosts = {run.host for run in waiting}
    message = f"{listed(sorted({run.name for run in waiting}))} found no free place in 5 minutes."
    if working := {r.name for r in live if r.host in hosts and not (r.waits_for or r.is_job)}:
        message += f" The places are taken by {listed(sorted(working))}."
    advice = "Stop the runs that hang and give them a timeout(), or raise SCHEDULE_MAX_CONCURRENT."
    yield Finding("places_full", "problem", message, Fix(advice))
