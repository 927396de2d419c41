"""What is wrong with the installation, and how to fix it. Each module checks one subject."""

from collections.abc import Iterator

from scheduler_core.diagnosis.answers import Finding, Fix
from scheduler_core.diagnosis.doctor import (
    alerts,
    apps,
    cron,
    files,
    hosts,
    queues,
    tasks,
    ticks,
    timetables,
)
from scheduler_core.diagnosis.doctor.startup import examine_startup, startup_of_this_process
from scheduler_core.engine import Engine
from scheduler_core.errors import SettingError, StoreError
from scheduler_core.status.tasks import Snapshot, read_snapshot


def examine(engine: Engine, *, fresh_process: bool = False) -> list[Finding]:
    """Problems first; none for a healthy installation. It works without the database.

    A `fresh_process` has done nothing but boot the app, and so is like the process of a tick.
    """
    here = engine.settings.host
    # First, because an open database would be an obstacle to forking.
    own_startup = {here: startup_of_this_process(engine)} if fresh_process else {}
    unusable, ticking = [], {}
    try:
        snapshot = read_snapshot(engine)
        ticking = {host.name: host.profile for host in snapshot.ticks.ticking}
        from_records = list(_examine_records(engine, snapshot))
    except (StoreError, SettingError) as error:
        fix = Fix("Check that the database is up, and SCHEDULE_DATABASE_URL. No task starts now.")
        unusable = [Finding("database_unusable", "problem", str(error), fix)]
        from_records = list(files.examine_owners(engine, None))
    found = [
        *unusable,
        # Before the ticks, since a boot that fails is the reason why there are none.
        *cron.examine_cron(engine),
        *tasks.examine_definitions(engine),
        *alerts.examine_settings(engine),
        *from_records,
        *examine_startup(engine, ticking, own_startup),
    ]
    return sorted(found, key=lambda finding: finding.severity != "problem")


def wrong_setting(error: SettingError) -> Finding:
    """The one finding of an app whose settings do not even make an engine."""
    return Finding("setting_wrong", "problem", str(error), Fix("Correct that setting."))


def _examine_records(engine: Engine, snapshot: Snapshot) -> Iterator[Finding]:
    health = snapshot.ticks
    this_host = next((host for host in health.hosts if host.name == engine.settings.host), None)
    # Before the slower checks, while the database's time is fresh.
    own_skew = engine.clock.now() - health.now
    yield from ticks.examine_ticks(engine, health)
    if this_host not in health.ticking:
        yield from ticks.examine_clock(engine.settings.host, own_skew)
    yield from hosts.examine_differences(engine, health.ticking, health.now)
    yield from apps.examine_apps(engine, health.ticking)
    yield from files.examine_owners(engine, this_host)
    yield from tasks.examine_tasks(engine, snapshot)
    yield from timetables.examine_overrides(engine)
    yield from timetables.examine_renames(engine)
    yield from alerts.examine_alerts(engine, snapshot)
    yield from queues.examine_queues(engine)
