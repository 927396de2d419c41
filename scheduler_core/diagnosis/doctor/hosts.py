"""Findings about hosts, and this process, that do not have the same schedule or settings."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

from scheduler_core.diagnosis.answers import Finding, Fix, Severity, command
from scheduler_core.engine import Engine
from scheduler_core.scheduling.hosts import profile
from scheduler_core.store.models import Host
from scheduler_core.text import counted, listed

_DEPLOY = timedelta(minutes=10)


def examine_differences(engine: Engine, hosts: Sequence[Host], now: datetime) -> Iterator[Finding]:
    """`hosts` are those that tick."""
    groups: dict[str, list[Host]] = {}
    for host in sorted(hosts, key=lambda host: host.name):
        groups.setdefault(f"{host.code_fingerprint}{host.profile.get('settings')}", []).append(host)
    if not groups:
        return
    first, *others = groups.values()
    for other in others:
        differs = _difference(first[0].code_fingerprint, first[0].profile, other[0])
        message = f"{_names(first)} and {_names(other)} differ in {differs}."
        fix = Fix("Give every server the same release and the same settings.")
        if _is_deploying(hosts, now):
            message += " That began minutes ago, as in a rolling deploy."
            yield Finding("hosts_differ", "notice", message, fix)
        else:
            yield Finding("hosts_differ", "problem", message, fix)
    yield from _this_process(engine, hosts, now)


def _this_process(engine: Engine, hosts: Sequence[Host], now: datetime) -> Iterator[Finding]:
    ours = engine.tasks.in_code.fingerprint, profile(engine)
    if not all(_difference(*ours, host) for host in hosts):
        return
    host = max(hosts, key=lambda host: host.last_tick_at)
    message = (
        f"This process and the ticks on {host.name}, which run in "
        f"{host.profile.get('directory')}, differ in {_difference(*ours, host)}."
    )
    severity: Severity = "problem"
    if _code_age(engine) < now - host.last_tick_at:
        severity = "notice"
        message += " The code has changed since the last tick, so the next one may agree."
    advice = (
        "Restart the web server if it runs old code. If cron does, install its line again; "
        "cron sees .env, but not a shell's variables."
    )
    yield Finding("process_differs", severity, message, Fix(advice, command("crontab", "install")))


def _difference(fingerprint: str, about: dict[str, Any], other: Host) -> str:
    theirs = other.profile.get("settings", {})
    found = [key for key, value in about.get("settings", {}).items() if theirs.get(key) != value]
    if fingerprint != other.code_fingerprint:
        ours, others = about.get("tasks", 0), other.profile.get("tasks", 0)
        sizes = f" ({counted(ours, 'task')} against {others:,})" if ours != others else ""
        found.insert(0, f"their schedules{sizes}")
    return ", ".join(found)


def _is_deploying(hosts: Sequence[Host], now: datetime) -> bool:
    """Some host has just changed, or has just joined others that are long established."""
    if any(now.timestamp() - h.profile.get("changed_at", 0) < _DEPLOY.seconds for h in hosts):
        return True
    return len({now - host.first_tick_at < _DEPLOY for host in hosts}) == 2


def _code_age(engine: Engine) -> timedelta:
    changed_at = 0.0
    for file in {task.file for task in engine.tasks}:
        with suppress(OSError):
            # Deploy tools keep the time of modification, and cannot keep this one.
            changed_at = max(changed_at, os.stat(file).st_ctime)
    return timedelta(seconds=time.time() - changed_at)


def _names(hosts: Sequence[Host]) -> str:
    return listed([host.name for host in hosts])
