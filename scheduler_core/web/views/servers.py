"""The Servers page: each host that has ticked."""

from collections import Counter
from datetime import datetime
from typing import NamedTuple

from werkzeug.wrappers import Response

from scheduler_core.clock import minute_number
from scheduler_core.status.tasks import read_snapshot
from scheduler_core.store.models import Host
from scheduler_core.web.context import current
from scheduler_core.web.responses import page

_MINUTES_SHOWN = 20


class Server(NamedTuple):
    host: Host
    state: str
    # How many times it ticked in each recent minute since its first, oldest first.
    ticks: list[int]
    live_runs: int


def index() -> Response:
    snapshot = read_snapshot(current.engine)
    ticks = snapshot.ticks
    live = Counter(run.host for runs in snapshot.live.values() for run in runs if not run.is_gone)
    found = [
        Server(host, ticks.state_of(host), _ticks(host, ticks.now), live[host.name])
        for host in ticks.hosts
    ]
    found.sort(key=lambda server: (server.state == "retired", server.host.name))
    return page("servers", snapshot, servers=found)


def _ticks(host: Host, now: datetime) -> list[int]:
    ticked = Counter(host.recent_minutes)
    # This minute's tick may still be booting.
    last = minute_number(now) if ticked[minute_number(now)] else minute_number(now) - 1
    first = max(last - _MINUTES_SHOWN + 1, min(ticked, default=last))
    return [ticked[minute] for minute in range(first, last + 1)]
