"""Noticing two apps that were taken for one: unlike two releases, both keep ticking."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

from scheduler_core.alerts.incidents import Incidents
from scheduler_core.engine import Engine
from scheduler_core.store import hosts
from scheduler_core.store.incidents import Incident
from scheduler_core.store.models import Host
from scheduler_core.store.outbox import Alert
from scheduler_core.store.transaction import Transaction
from scheduler_core.text import listed
from scheduler_core.time_limits import HOST_RETIRED_AFTER

# Two releases may tick side by side for so many minutes: on several hosts, and on one.
_DEPLOY_MINUTES, _SWITCH_MINUTES = 10, 1
_RECENT_MINUTES = 2
ADVICE = (
    "Give each app its own SCHEDULE_APP_NAME. The first to get one keeps the history. "
    "If it is one app, give it the same name on every host."
)


class _Seen(NamedTuple):
    host: str
    # A digest of its traits without its folder, which may differ between one app's hosts.
    app: str
    # The minutes of its first and last tick.
    first: int
    last: int


def describe_mixed_apps(ticking: Sequence[Host]) -> str | None:
    """None if the ticks of these hosts seem to be those of one app."""
    seen = [
        _Seen(host.name, app.split()[0], first, last)
        for host in ticking
        for app, (first, last) in host.profile.get("apps", {}).items()
    ]
    latest = max((each.last for each in seen), default=0)
    mixed = set()
    for one, other in combinations((s for s in seen if latest - s.last <= _RECENT_MINUTES), 2):
        together = min(one.last, other.last) - max(one.first, other.first)
        is_lasting = one.app != other.app and together >= _DEPLOY_MINUTES
        if is_lasting or (one.host == other.host and together >= _SWITCH_MINUTES):
            mixed |= {one.host, other.host}
    if not mixed:
        return None
    return (
        f"Ticks on {listed(sorted(mixed))} keep differing in the app's name, folder or SECRET_KEY, "
        "or in what its tasks do. If they are two apps, only one of them runs each slot of a task "
        "that both have."
    )


def check_mixed_apps(engine: Engine, tx: Transaction) -> None:
    """Alert once. The incident belongs to no task, so it is kept closed and goes by its time."""
    description = describe_mixed_apps(hosts.ticked_since(tx, tx.now - HOST_RETIRED_AFTER))
    if not (description and engine.settings.notify):
        return
    incidents = Incidents(engine, tx, [""])
    known = incidents.find("", "apps_mixed", "")
    if known is None or tx.now - known.changed_at > HOST_RETIRED_AFTER:
        title = "Two apps seem to share one schedule"
        text = f"{title}. {description} {ADVICE}"
        incidents.add_alert("", Alert("apps_mixed", title, text, "/health"))
    incidents.put(Incident("", "apps_mixed", "", False, None, tx.now, tx.now))
    incidents.save()
