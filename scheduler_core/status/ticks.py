"""How ticks have been coming, by the hosts' records."""

from collections.abc import Sequence
from datetime import datetime, timedelta, tzinfo
from itertools import pairwise
from typing import Literal, NamedTuple

from scheduler_core.clock import MINUTE
from scheduler_core.store.intervals import HOST_RETIRED_AFTER, TICK_OVERDUE_AFTER
from scheduler_core.store.models import Host
from scheduler_core.text import moment
from scheduler_core.timing.durations import format_duration


class Rhythm(NamedTuple):
    state: Literal["never", "ticking", "rare", "stopped"]
    latest: Host | None
    period: timedelta
    silence: timedelta

    @classmethod
    def of(cls, hosts: Sequence[Host], now: datetime) -> "Rhythm":
        """Of these hosts taken together: a job runner may tick under a new name each time."""
        if not hosts:
            return cls("never", None, MINUTE, timedelta(0))
        latest = max(hosts, key=lambda host: host.last_tick_at)
        minutes = sorted({minute for host in hosts for minute in host.recent_minutes})
        gaps = [MINUTE * (later - earlier) for earlier, later in pairwise(minutes[-3:])]
        # One gap is an outage, and two in a row are a pattern.
        is_rare = len(gaps) == 2 and MINUTE < min(gaps) <= HOST_RETIRED_AFTER
        period = min(gaps) if is_rare else MINUTE
        silence = max(now - latest.last_tick_at, timedelta(0))
        if silence > period - MINUTE + TICK_OVERDUE_AFTER:
            return cls("stopped", latest, period, silence)
        return cls("rare" if is_rare else "ticking", latest, period, silence)

    def last_tick(self, zone: tzinfo) -> str:
        if self.latest is None:
            return "no tick is on record"
        return (
            f"the last tick was on {self.latest.name} at {moment(self.latest.last_tick_at, zone)}, "
            f"{format_duration(self.silence)} ago"
        )

    @property
    def is_from_work(self) -> bool:
        return self.latest is not None and self.latest.profile.get("source") == "work"
