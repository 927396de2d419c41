"""Findings about ticks: absent, doubled, rare, or by a wrong clock."""

from collections import Counter
from collections.abc import Iterator
from datetime import timedelta

from scheduler_core.clock import MINUTE, minute_number
from scheduler_core.diagnosis.answers import INSTALL_CRON, Finding, Fix, Severity, command
from scheduler_core.engine import Engine
from scheduler_core.status.ticks import TickHealth
from scheduler_core.store import load_failures
from scheduler_core.store.models import Host
from scheduler_core.text import listed, moment
from scheduler_core.time_limits import TICK_OVERDUE_AFTER
from scheduler_core.timing.durations import format_duration

_LARGEST_SKEW = timedelta(seconds=10)
# A host that began this close to another one's end took its place.
_REPLACED_WITHIN = timedelta(minutes=10)
_PERIODS = (2, 3, 4, 5, 6, 10, 12, 15, 20, 30, 60)


def examine_ticks(engine: Engine, ticks: TickHealth) -> Iterator[Finding]:
    settings = engine.settings
    failing = list(_hosts_that_do_not_load(engine, ticks))
    yield from failing
    if failing and ticks.problem in ("never_ticked", "ticks_stopped"):
        return
    if ticks.problem == "never_ticked":
        message = (
            f"The scheduler has never ticked for the environment {settings.environment} in the "
            f"database {engine.store.address}, so no task runs."
        )
        advice = f"{INSTALL_CRON.advice} If it is only just installed, wait a minute."
        yield Finding(ticks.problem, "problem", message, INSTALL_CRON._replace(advice=advice))
    elif ticks.problem == "ticks_stopped":
        last_tick = ticks.describe_last_tick(settings.zone)
        message = f"Ticks have stopped, so no task runs: {last_tick}."
        yield Finding(ticks.problem, "problem", message, _restart(ticks))
        return
    elif ticks.problem == "ticks_rare":
        message = (
            f"Ticks come only every {format_duration(ticks.period)}, "
            "so the slots in between are missed."
        )
        yield Finding(ticks.problem, "problem", message, every_minute(ticks.period))
    else:
        yield from _lagging_hosts(engine, ticks)
    for host in ticks.ticking:
        yield from _doubled(host)
        yield from examine_clock(host.name, timedelta(milliseconds=host.skew))


def _hosts_that_do_not_load(engine: Engine, ticks: TickHealth) -> Iterator[Finding]:
    """`work` records this of its ticks, so it is running, and needs no restart."""
    with engine.store.read() as tx:
        recent = load_failures.during(tx, tx.now - TICK_OVERDUE_AFTER, tx.now + MINUTE)
    ticked = {host.name: max(host.recent_minutes, default=0) for host in ticks.hosts}
    latest = {f.host: f for f in sorted(recent, key=lambda f: f.last_minute) if not f.definer}
    for host, failure in latest.items():
        if minute_number(failure.last_minute) > ticked.get(host, 0):
            when = moment(failure.last_minute, engine.settings.zone)
            message = f"At {when}, {failure.outcome.reason}, so no task starts there."
            advice = "Repair the app. `work` tries again every minute, and prints the whole error."
            yield Finding("load_failed", "problem", message, Fix(advice))


def every_minute(period: timedelta | None) -> Fix:
    minutes = period // MINUTE if period and period // MINUTE in _PERIODS else 5
    advice = (
        "Tick every minute. Where the host forbids that, "
        f"add `--every {minutes}`, which fills the gaps."
    )
    return Fix(advice, command("crontab", "install"))


def examine_clock(name: str, skew: timedelta) -> Iterator[Finding]:
    if abs(skew) > _LARGEST_SKEW:
        side = "ahead of" if skew > timedelta(0) else "behind"
        message = f"The clock of {name} is {format_duration(abs(skew))} {side} the database's."
        fix = Fix("Synchronise the clocks of both machines.", "timedatectl set-ntp true")
        yield Finding("clock_skew", "problem", message, fix)


def _restart(ticks: TickHealth) -> Fix:
    if ticks.is_from_work:
        return Fix("Start it again, under a process manager.", command("work"))
    advice = "Check there that the cron daemon runs, and that the line is in place and works."
    return Fix(advice, command("crontab", "install"))


def _lagging_hosts(engine: Engine, ticks: TickHealth) -> Iterator[Finding]:
    """Other hosts cover for these, except in tasks that run on every server."""
    is_needed = any(task.on_every_server for task in engine.tasks)
    severity: Severity = "problem" if is_needed else "notice"
    newcomers = sorted(host.first_tick_at for host in ticks.ticking)
    stopped = []
    for host in sorted(ticks.in_service, key=lambda host: host.last_tick_at):
        own = ticks.of(host)
        if own.problem == "ticks_rare":
            message = f"{host.name} ticks only every {format_duration(own.period)}."
            yield Finding(own.problem, severity, message, every_minute(own.period))
        # A job runner's hosts tick once each.
        elif own.problem == "ticks_stopped" and len(host.recent_minutes) > 1:
            earliest = max(host.last_tick_at - _REPLACED_WITHIN, host.first_tick_at + MINUTE)
            if successor := next((began for began in newcomers if began >= earliest), None):
                newcomers.remove(successor)
            else:
                stopped.append(host.name)
    if stopped:
        message = f"Ticks have stopped on {listed(stopped)}, and go on elsewhere."
        advice = "Run this there. A server that is gone for good is retired after an hour."
        yield Finding("host_stopped", severity, message, Fix(advice, command("doctor")))


def _doubled(host: Host) -> Iterator[Finding]:
    counts = Counter(host.recent_minutes)
    # The latest minute may have a tick still to come.
    recent = [counts[minute] > 1 for minute in sorted(counts)[-3:]]
    advice = (
        "Keep one crontab line or one `schedule work` there, and give each container "
        "its own SCHEDULE_HOST. No slot starts twice meanwhile."
    )
    if sum(recent) > 1:
        message = f"{host.name} ticks more than once a minute."
        yield Finding("ticks_doubled", "problem", message, Fix(advice))
    elif recent[-1:] == [True]:
        message = f"{host.name} ticked twice in its latest minute, as after a restart or by hand."
        yield Finding("ticks_doubled", "notice", message, Fix(f"If it goes on: {advice}"))
