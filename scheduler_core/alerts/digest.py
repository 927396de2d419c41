"""From the alerts that wait for one destination to what its message has to say."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from scheduler_core.settings import Settings
from scheduler_core.store.outbox import EXPIRED, Alert

LISTED = 20
_WORST_FIRST = ("failure", "warning", "success", "info")
_TONES = {"recovered": "success", "slow": "warning", "missed": "warning", "test": "info"}
_WORDS = {
    "condition_error": "with a failing condition",
    "slow": "running long",
    "database": "database outage",
    EXPIRED: "notice of old alerts",
}


class Draft(NamedTuple):
    """A message before it is fitted to its destination."""

    # Names the environment.
    prefix: str
    title: str
    tone: str
    alerts: Sequence[Alert]
    # How many it stands for, listed or not.
    total: int
    # The dashboard's; without it there are no links.
    address: str | None
    # In bytes, for a destination that takes less than Apprise believes.
    room: int | None = None


def compose(settings: Settings, alerts: Sequence[Alert]) -> Draft:
    return Draft(
        prefix="" if settings.environment == "production" else f"[{settings.environment}] ",
        title=alerts[0].title if len(alerts) == 1 else tally(alerts),
        tone=_WORST_FIRST[min(map(_rank, alerts))],
        alerts=alerts if len(alerts) <= LISTED else [alerts[n] for n in worst_first(alerts)],
        total=len(alerts),
        address=settings.public_url,
    )


def tally(alerts: Sequence[Alert]) -> str:
    kinds = Counter(alert.kind for alert in sorted(alerts, key=_rank))
    counts = (f"{n:,} {_WORDS.get(kind, kind.replace('_', ' '))}" for kind, n in kinds.items())
    return f"Scheduled tasks: {', '.join(counts)}"


def worst_first(alerts: Sequence[Alert]) -> list[int]:
    """The places of those that a message lists when it cannot hold them all."""
    current = [place for story in _stories(alerts) for place in _current(alerts, story)]
    return sorted(current, key=lambda place: (_rank(alerts[place]), place))[:LISTED]


def by_task(alerts: Sequence[Alert]) -> list[list[int]]:
    """The places of each task's alerts. The tasks that are worst off come first."""
    return sorted(_stories(alerts), key=lambda story: _rank(alerts[_current(alerts, story)[0]]))


def _stories(alerts: Sequence[Alert]) -> list[list[int]]:
    stories: dict[str | int, list[int]] = {}
    for place, alert in enumerate(alerts):
        stories.setdefault(alert.task or place, []).append(place)
    return list(stories.values())


def _current(alerts: Sequence[Alert], story: list[int]) -> list[int]:
    """Without those that a recovery, or news as bad, has overtaken. The rest get ever milder."""
    current: list[int] = []
    for place in story:
        if alerts[place].kind == "recovered":
            current = []
        current = [each for each in current if _rank(alerts[each]) < _rank(alerts[place])]
        current.append(place)
    return current


def _rank(alert: Alert) -> int:
    return _WORST_FIRST.index(_TONES.get(alert.kind, "failure"))
