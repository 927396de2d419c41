"""Several alerts in one message: its title, and which alerts it lists when there are too many."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from scheduler_core.settings import Settings
from scheduler_core.store.outbox import EXPIRED, Alert

MAX_LISTED = 20
# Apprise's message types, worst first. A kind of alert that is not named below is a failure.
_SEVERITIES = ("failure", "warning", "success", "info")
_KIND_SEVERITY = {
    "recovered": "success",
    "test": "info",
    **dict.fromkeys(("slow", "waiting", "missed"), "warning"),
}
_KIND_WORDS = {
    "condition_error": "with a failing condition",
    "slow": "running long",
    "max_instances": "with too many live runs",
    "dependency": "skipped for a dependency",
    "removed": "requested and removed",
    "database": "database outage",
    "apps_mixed": "sign of two apps",
    "load_failure": "failure to load the app",
    EXPIRED: "notice of old alerts",
}


class AlertGroup(NamedTuple):
    """The alerts of one message, before it is cut to the destination's size."""

    # Such as "[staging] ". It is empty in production.
    prefix: str
    title: str
    severity: str
    alerts: Sequence[Alert]
    # This also counts the alerts that are not listed.
    total: int
    # Without it, the message has no links.
    dashboard_url: str | None
    # For a destination that accepts less than Apprise says it does.
    max_bytes: int | None = None


def group_alerts(settings: Settings, alerts: Sequence[Alert]) -> AlertGroup:
    return AlertGroup(
        prefix="" if settings.environment == "production" else f"[{settings.environment}] ",
        title=alerts[0].title if len(alerts) == 1 else title_with_counts(alerts),
        severity=_SEVERITIES[min(map(_rank, alerts))],
        alerts=alerts if len(alerts) <= MAX_LISTED else worst_first(alerts),
        total=len(alerts),
        dashboard_url=settings.public_url,
    )


def title_with_counts(alerts: Sequence[Alert]) -> str:
    kinds = Counter(alert.kind for alert in sorted(alerts, key=_rank))
    counts = (f"{n:,} {_KIND_WORDS.get(kind, kind.replace('_', ' '))}" for kind, n in kinds.items())
    return f"Scheduled tasks: {', '.join(counts)}"


def worst_first(alerts: Sequence[Alert]) -> list[Alert]:
    """The alerts that a message lists when it cannot hold them all."""
    current = [i for indexes in indexes_by_task(alerts) for i in _still_current(alerts, indexes)]
    return [alerts[i] for i in sorted(current, key=lambda i: (_rank(alerts[i]), i))[:MAX_LISTED]]


def indexes_by_task(alerts: Sequence[Alert]) -> list[list[int]]:
    """The indexes of each task's alerts. The tasks in the worst state come first."""
    tasks: dict[str | int, list[int]] = {}
    for index, alert in enumerate(alerts):
        tasks.setdefault(alert.task or index, []).append(index)
    return sorted(tasks.values(), key=lambda task: _rank(alerts[_still_current(alerts, task)[0]]))


def _still_current(alerts: Sequence[Alert], indexes: list[int]) -> list[int]:
    """Of one task's alerts, drop each that a recovery, or an alert at least as bad, follows."""
    current: list[int] = []
    for index in indexes:
        if alerts[index].kind == "recovered":
            current = []
        current = [each for each in current if _rank(alerts[each]) < _rank(alerts[index])]
        current.append(index)
    return current


def _rank(alert: Alert) -> int:
    return _SEVERITIES.index(_KIND_SEVERITY.get(alert.kind, "failure"))
