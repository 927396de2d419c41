"""Correcting what earlier ticks stored while their clock was ahead.

Such a tick cannot tell a wrong clock from downtime, so it records misses. The next tick with the
right time finds them in its future, and takes them back.
"""

from collections.abc import Sequence
from datetime import datetime
from itertools import accumulate, pairwise

from scheduler_core.clock import JUST, MINUTE, minute_number, minute_of
from scheduler_core.store import hosts, rewind
from scheduler_core.store.models import Host
from scheduler_core.store.transaction import Transaction
from scheduler_core.time_limits import CLAIM_WINDOW, CLOCK_CORRECTION, CLOCK_TOLERANCE

# If this tick's own clock turns out to be the wrong one, later ticks record these skips again.
_REPEATABLE_SKIPS = ("disabled", "paused", "maintenance", "interrupted", "environment", "invalid")


def correct_future_ticks(tx: Transaction, minute: datetime, recent: Sequence[Host]) -> bool:
    """`recent` are the hosts that ticked last. Returns whether any record may have changed."""
    minute = max(minute, minute_of(tx.now))
    limit = minute + CLOCK_TOLERANCE
    database_was_ahead = any(host.last_tick_at > tx.now + CLOCK_TOLERANCE for host in recent)
    slots_are_ahead = any(max(host.recent_minutes) > minute_number(limit) for host in recent) or (
        tx.settled_through is not None and tx.settled_through + CLAIM_WINDOW > limit
    )
    if not (database_was_ahead or slots_are_ahead):
        return False
    known = hosts.as_stored(tx)
    has_jumped = any(_jumped_over(host, minute_number(limit)) for host in known)
    # Ticks that came through here minute by minute have dealt with the slots ahead.
    reopens = slots_are_ahead and (
        has_jumped or not rewind.has_claims(tx, minute, minute + CLAIM_WINDOW)
    )
    if reopens:
        _reopen(tx, minute, known, has_jumped=has_jumped)
    if database_was_ahead:
        rewind.rewind_timers(tx)
    hosts.forget_future_ticks(tx, known, keeps_minutes=not reopens)
    return True


def _jumped_over(host: Host, minute: int) -> bool:
    """Whether its ticks first got past this minute in one leap, or began beyond it."""
    is_new = len(host.recent_minutes) < hosts.MINUTES_REMEMBERED
    steps = pairwise(accumulate([0, *host.recent_minutes] if is_new else host.recent_minutes, max))
    return any(before <= minute < after and after - before > 1 for before, after in steps)


def _reopen(tx: Transaction, minute: datetime, known: list[Host], *, has_jumped: bool) -> None:
    """Without a jump on record, it may be this tick's clock that is behind."""
    now = minute_number(minute)
    last_right = max((n for host in known for n in host.recent_minutes if n <= now + 1), default=0)
    # The slots that no tick with the right time has seen can still start late.
    after = minute - min(CLAIM_WINDOW, (now - last_right - 1) * MINUTE) - JUST
    # This tick claims the slots of its own minute, even if another host has been there.
    mark = min(after, minute - JUST)
    rewind.remove_unstarted(tx, mark, None if has_jumped else _REPEATABLE_SKIPS, seen=after)
    if has_jumped:
        rewind.remove_requests(tx, minute + CLOCK_TOLERANCE)
    rewind.reopen_slots(tx, mark, minute)
    # Before every tick on record, this one would begin the tasks before they existed.
    if last_right:
        beyond = minute + (CLOCK_TOLERANCE if has_jumped else CLOCK_CORRECTION)
        rewind.rewind_plans(tx, beyond, minute)
