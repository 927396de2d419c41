"""Whether ticks are healthy. The banner, healthz, the metrics, `why` and `doctor` all ask here."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo
from functools import cached_property
from itertools import pairwise
from typing import Literal

from scheduler_core.clock import MINUTE
from scheduler_core.engine import Engine
from scheduler_core.store import hosts
from scheduler_core.store.models import Host
from scheduler_core.store.transaction import Transaction
from scheduler_core.text import moment
from scheduler_core.time_limits import HOST_RETIRED_AFTER
from scheduler_core.timing.durations import format_duration


@dataclass
class TickHealth:
    """Of these hosts taken together: a job runner may tick under a new name each time."""

    hosts: Sequence[Host]
    # By the database's clock.
    now: datetime

    @classmethod
    def read(cls, tx: Transaction) -> "TickHealth":
        return cls(hosts.latest_first(tx), tx.now)

    def of(self, host: Host) -> "TickHealth":
        return TickHealth([host], self.now)

    @cached_property
    def latest(self) -> Host | None:
        return max(self.hosts, key=lambda host: host.last_tick_at, default=None)

    @property
    def silence(self) -> timedelta:
        return max(self.now - (self.latest.last_tick_at if self.latest else self.now), timedelta(0))

    @cached_property
    def period(self) -> timedelta:
        """How often ticks come."""
        minutes = sorted({minute for host in self.hosts for minute in host.recent_minutes})
        gaps = [MINUTE * (later - earlier) for earlier, later in pairwise(minutes[-3:])]
        # One gap is an outage, and two in a row are a pattern.
        return min(gaps) if len(gaps) == 2 and min(gaps) <= HOST_RETIRED_AFTER else MINUTE

    @property
    def state(self) -> Literal["never", "ticking", "stopped"]:
        """Whether slots are being started now. Between two rare ticks they are not."""
        if self.latest is None:
            return "never"
        return "stopped" if self.silence > Host.overdue_after(MINUTE) else "ticking"

    @property
    def problem(self) -> Literal["never_ticked", "ticks_stopped", "ticks_rare"] | None:
        """The cause, as a code of `why` and `doctor`. Rare ticks have stopped once one is late."""
        if self.latest is None:
            return "never_ticked"
        if self.silence > Host.overdue_after(self.period):
            return "ticks_stopped"
        return "ticks_rare" if self.period > MINUTE else None

    def state_of(self, host: Host) -> str:
        """A host is ticking, stopped or retired."""
        return "retired" if host.is_retired(self.now) else self.of(host).state

    @property
    def in_service(self) -> list[Host]:
        return [host for host in self.hosts if not host.is_retired(self.now)]

    @cached_property
    def ticking(self) -> list[Host]:
        """The hosts that still tick, however rarely."""
        return [host for host in self.hosts if self.of(host).problem != "ticks_stopped"]

    @property
    def is_from_work(self) -> bool:
        return self.latest is not None and self.latest.profile.get("source") == "work"

    def describe_last_tick(self, zone: tzinfo) -> str:
        if self.latest is None:
            return "no tick is on record"
        return (
            f"the last tick was on {self.latest.name} at {moment(self.latest.last_tick_at, zone)}, "
            f"{format_duration(self.silence)} ago"
        )


def tick_health(engine: Engine) -> TickHealth:
    with engine.store.read() as tx:
        return TickHealth.read(tx)
