"""The record of each host that ticks."""

from collections.abc import Iterable
from datetime import datetime
from itertools import pairwise

from scheduler_core.clock import MINUTE, minute_at, minute_number
from scheduler_core.store.models import Host
from scheduler_core.store.tables import hosts
from scheduler_core.store.transaction import Transaction, Where
from scheduler_core.time_limits import CLAIM_WINDOW, CLOCK_TOLERANCE, TICK_OVERDUE_AFTER

MINUTES_REMEMBERED = 30


def get(tx: Transaction, name: str) -> Host | None:
    return next(iter(tx.select(Host, hosts, hosts.c.name == name)), None)


def as_stored(tx: Transaction, *where: Where) -> list[Host]:
    return tx.select(Host, hosts, *where, by=[hosts.c.last_tick_at.desc()], limit=200)


def ticked_since(tx: Transaction, instant: datetime) -> list[Host]:
    return as_stored(tx, hosts.c.last_tick_at >= instant)


def latest_first(tx: Transaction) -> list[Host]:
    """Without the ticks that lie in the future, and the hosts that have had no others."""
    known = filter(None, (_without_future_ticks(host, tx.now) for host in as_stored(tx)))
    return sorted(known, key=lambda host: host.last_tick_at, reverse=True)


def in_service(tx: Transaction) -> set[str]:
    """After an outage of all hosts, each has half an hour to come back."""
    now = confirmed_time(tx)
    return {host.name for host in latest_first(tx) if not host.is_retired(now)}


def ticking(tx: Transaction) -> list[Host]:
    """The hosts from which a tick can be expected in the next minute."""
    return ticked_since(tx, tx.now - TICK_OVERDUE_AFTER)


def save(tx: Transaction, host: Host, *, is_new: bool) -> None:
    if is_new:
        tx.insert(hosts, host._asdict())
    else:
        tx.update(hosts, hosts.c.name == host.name, **host._asdict())


def forget_future_ticks(tx: Transaction, known: Iterable[Host], *, keeps_minutes: bool) -> None:
    for host in known:
        just_now = host._replace(last_tick_at=tx.now)
        right = _without_future_ticks(host, tx.now) or _without_future_ticks(just_now, tx.now)
        if right and right != host:
            times = {"first_tick_at": right.first_tick_at, "last_tick_at": right.last_tick_at}
            minutes = (host if keeps_minutes else right).recent_minutes
            tx.update(hosts, hosts.c.name == host.name, recent_minutes=minutes, **times)


def _without_future_ticks(host: Host, now: datetime) -> Host | None:
    limit = now + CLOCK_TOLERANCE
    minutes = [minute for minute in host.recent_minutes if minute <= minute_number(limit)]
    last = host.last_tick_at
    if last > limit:
        if not minutes:
            return None
        last = min(now, minute_at(max(minutes)))
    return host._replace(
        first_tick_at=min(host.first_tick_at, last),
        last_tick_at=last,
        recent_minutes=minutes or [minute_number(last)],
    )


def confirmed_time(tx: Transaction) -> datetime:
    """The time to delete by. After a gap in the ticks, it stands still for the next thirty.

    A clock that has jumped ahead looks like downtime, until it is corrected or ticks go on.
    """
    minutes = sorted({minute for host in latest_first(tx) for minute in host.recent_minutes})
    for before, after in pairwise([*minutes[-MINUTES_REMEMBERED:], minute_number(tx.now)]):
        if (after - before) * MINUTE > CLAIM_WINDOW:
            return minute_at(before)
    return tx.now
