"""What is wrong with the installation, and what mends it."""

from collections.abc import Iterator

from scheduler_core.diagnosis.answers import Finding, Fix, Severity
from scheduler_core.diagnosis.doctor import cron, tasks, ticks
from scheduler_core.diagnosis.doctor.hosts import examine_differences
from scheduler_core.diagnosis.doctor.other_schedulers import examine_other_schedulers
from scheduler_core.engine import Engine
from scheduler_core.errors import SettingError, StoreError
from scheduler_core.queues import overview
from scheduler_core.runner.fork_safety import ForkSafety
from scheduler_core.status.tasks import Snapshot
from scheduler_core.store import hosts, outbox
from scheduler_core.system import other_schedulers

__all__ = ["Finding", "Fix", "Severity", "examine", "wrong_setting"]


def examine(engine: Engine, *, fresh_process: bool = False) -> list[Finding]:
    """Problems first; none for a healthy installation. It works without the database.

    A `fresh_process` has done nothing but boot the app, and so can tell whether a tick may fork.
    """
    obstacles = {}
    if fresh_process and any(task.kind != "exec" for task in engine.tasks):
        obstacles[engine.settings.host] = ForkSafety(engine).obstacle
    # Before the store, since a boot that fails is the cause of the ticks that are absent.
    found = [*cron.examine_cron(engine), *tasks.examine_definitions(engine)]
    # In a web server, where the app may well want it, another scheduler says nothing about ticks.
    others = {engine.settings.host: other_schedulers.running_here()} if fresh_process else {}
    try:
        found += _with_store(engine, obstacles, others)
    except (StoreError, SettingError) as error:
        fix = Fix("Check that the database is up, and SCHEDULE_DATABASE_URL. No task starts now.")
        found.insert(0, Finding("database_unusable", "problem", str(error), fix))
        found += cron.examine_owners(engine, None)
        found += examine_other_schedulers(others)
    return sorted(found, key=lambda finding: finding.severity != "problem")


def wrong_setting(error: SettingError) -> Finding:
    """The one finding of an app whose settings do not even make an engine."""
    return Finding("setting_wrong", "problem", str(error), Fix("Correct that setting."))


def _with_store(
    engine: Engine, obstacles: dict[str, str | None], others: dict[str, str | None]
) -> Iterator[Finding]:
    here = engine.settings.host
    with engine.store.read() as tx:
        skew = engine.clock.now() - tx.now
        known = hosts.latest_first(tx)
        snapshot = Snapshot.read(engine, tx)
        backlogs = outbox.backlogs(tx)
    ticking = ticks.ticking_hosts(known, tx.now)
    yield from ticks.examine_ticks(engine, known, tx.now)
    if all(host.name != here for host in ticking):
        yield from ticks.skewed(here, skew)
    yield from examine_differences(engine, ticking, tx.now)
    yield from cron.examine_owners(engine, next((h for h in known if h.name == here), None))
    yield from tasks.examine_sharing(engine)
    yield from tasks.examine_tasks(engine, snapshot)
    yield from tasks.examine_outbox(engine, backlogs)
    for level, message, advice in overview.problems(engine):
        severity: Severity = "problem" if level == "error" else "notice"
        sentence = f"Jobs cannot run: {message.rstrip('.')}."
        yield Finding("queue_unserved", severity, sentence, Fix(advice))
    recorded = {host.name: host.profile.get("fork_obstacle") for host in ticking}
    yield from tasks.examine_forking(engine, recorded | obstacles)
    recorded = {host.name: host.profile.get("other_scheduler") for host in ticking}
    yield from examine_other_schedulers(recorded | others)
