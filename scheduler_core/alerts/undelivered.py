"""Alerts that have not arrived: when they count as stuck, and when they are given up."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from scheduler_core.engine import Engine
from scheduler_core.store import outbox
from scheduler_core.store.outbox import EXPIRED, Alert
from scheduler_core.store.transaction import Transaction
from scheduler_core.text import counted, listed, moment

_GIVE_UP_AFTER = timedelta(days=7)
_STUCK_AFTER = timedelta(minutes=5)
_RECENT_FOR = timedelta(days=1)


class Problem(NamedTuple):
    destination: str
    text: str
    # How many alerts are stuck. It is 0 for those that were given up.
    waiting: int = 0
    is_recent: bool = True


def expire(engine: Engine, tx: Transaction, in_use: set[str], now: datetime) -> None:
    """Give up the old alerts, and put in their place one alert that counts them."""
    before = now - _GIVE_UP_AFTER
    outbox.delete_given_up(tx, before)
    for backlog in outbox.backlogs(tx):
        old = outbox.waiting(tx, backlog.destination, before) if backlog.since < before else {}
        if backlog.destination not in in_use:
            outbox.remove(tx, old)
            continue
        counts = {n: alert.expired_count for n, alert in old.items() if alert.expired_count}
        if lost := [n for n in old if n not in counts]:
            outbox.remove(tx, counts)
            reason = f"seven days of tries failed: {backlog.error or 'no tick sent them'}"
            outbox.give_up(tx, lost, reason)
            count = len(lost) + sum(counts.values())
            title = f"{count} of the alerts could not be sent"
            since = moment(backlog.since, engine.settings.zone)
            text = f"{title} within seven days. The first was from {since}."
            outbox.prepend(tx, backlog, Alert(EXPIRED, title, text, "/", expired_count=count))


def find_problems(engine: Engine) -> Iterator[Problem]:
    """The alerts that are stuck, and then those that were given up, for each destination."""
    zone = engine.settings.zone
    with engine.store.read() as tx:
        backlogs, given_up = outbox.backlogs(tx), outbox.given_up(tx)
    for backlog in backlogs:
        # A sender that is killed leaves no error.
        if backlog.error or tx.now - backlog.since > _STUCK_AFTER:
            text = (
                f"{counted(backlog.size, 'alert')} could not be sent since "
                f"{moment(backlog.since, zone)} (next try from {moment(backlog.not_before, zone)})"
                f": {backlog.error or 'no tick has finished sending them'}"
            )
            yield Problem(backlog.destination, text, waiting=backlog.size)
    for key, loss in given_up.items():
        text = (
            f"{counted(len(loss.titles), 'alert')} had to be given up ({listed(loss.titles)}), "
            f"the last at {moment(loss.at, zone)}: {loss.error}"
        )
        yield Problem(key, text, is_recent=tx.now - loss.at < _RECENT_FOR)


def count_waiting(engine: Engine) -> int:
    with engine.store.read() as tx:
        return sum(backlog.size for backlog in outbox.backlogs(tx))
