"""Findings about what the app does when it is imported, which it is in every tick."""

import sys
from collections.abc import Iterator, Mapping
from typing import Any

from scheduler_core.diagnosis.answers import Finding, Fix
from scheduler_core.engine import Engine
from scheduler_core.runner.forking.safety import ForkSafety
from scheduler_core.system import other_schedulers
from scheduler_core.text import listed

# Each host's `Host.profile`, by its name.
Profiles = Mapping[str, Mapping[str, Any]]


def startup_of_this_process(engine: Engine) -> dict[str, Any]:
    """What a tick would put in its host's profile."""
    profile: dict[str, Any] = {"other_scheduler": other_schedulers.running_here()}
    if any(task.kind != "exec" for task in engine.tasks):
        profile |= ForkSafety(engine).profile()
    return profile


def examine_startup(engine: Engine, recorded: Profiles, own: Profiles) -> Iterator[Finding]:
    """What this process shows counts for more than what its host's last tick recorded."""

    def hosts_by(key: str) -> dict[str, list[str]]:
        values = {host: p[key] for host, p in (*recorded.items(), *own.items()) if key in p}
        found: dict[str, list[str]] = {}
        for host, value in sorted(values.items()):
            if value:
                found.setdefault(value, []).append(host)
        return found

    could_fork = engine.settings.fork and sys.platform == "linux"
    for obstacle, hosts in hosts_by("fork_obstacle").items() if could_fork else ():
        message = (
            f"On {listed(hosts)}, every Python task boots the app anew instead of forking, "
            f"because {obstacle}."
        )
        if seconds := max({**recorded, **own}[host].get("boot_seconds", 0) for host in hosts):
            message += f" A boot takes about {seconds:.1f} s, and a fork a few milliseconds."
        advice = "Do that on first use, not at import. Or set SCHEDULE_FORK=0 to accept the delay."
        yield Finding("cannot_fork", "notice", message, Fix(advice))
    for name, hosts in sorted(hosts_by("other_scheduler").items()):
        message = (
            f"On {listed(hosts)}, the app starts {name} when it is imported. So its jobs also "
            "fire in every tick, and in every task that boots the app."
        )
        advice = (
            'Start it only outside Tickboard\'s processes: `if "schedule" not in sys.orig_argv: '
            "scheduler.start()`. Or move its jobs to Tickboard."
        )
        yield Finding("other_scheduler", "problem", message, Fix(advice))
