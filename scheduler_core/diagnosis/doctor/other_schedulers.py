"""The finding about another scheduler, whose jobs each tick and child would fire again."""

from collections.abc import Iterator, Mapping

from scheduler_core.diagnosis.answers import Finding, Fix
from scheduler_core.text import listed

_GUARD = Fix(
    'Start it only outside Tickboard\'s processes: `if "schedule" not in sys.orig_argv: '
    "scheduler.start()`. Or move its jobs to Tickboard."
)


def examine_other_schedulers(by_host: Mapping[str, str | None]) -> Iterator[Finding]:
    for name in sorted(set(filter(None, by_host.values()))):
        hosts = sorted(host for host, running in by_host.items() if running == name)
        message = (
            f"On {listed(hosts)}, the app starts {name} when it is imported. So its jobs also "
            "fire in every tick, and in every task that boots the app."
        )
        yield Finding("other_scheduler", "problem", message, _GUARD)
