"""The minutes in which a host's ticks could not load the app, or one of its `define` functions."""

from datetime import datetime, timedelta
from typing import NamedTuple

from scheduler_core.clock import MINUTE
from scheduler_core.reasons import Cause, Outcome
from scheduler_core.store.tables import load_failures
from scheduler_core.store.transaction import Transaction

# A longer series takes more rows, so that a search by time reads a bounded part of the index.
_LONGEST_ROW = timedelta(days=1)
_row = load_failures.c


class LoadFailure(NamedTuple):
    host: str
    # The name of the `define` function; empty if the app itself did not load.
    definer: str
    # What the function or the tick did, such as "raised KeyError". It holds no secret.
    problem: str
    first_minute: datetime
    last_minute: datetime

    @property
    def ends_at(self) -> datetime:
        return self.last_minute + MINUTE

    def covers(self, instant: datetime) -> bool:
        return self.first_minute <= instant < self.ends_at

    @property
    def outcome(self) -> Outcome:
        """For a slot that it cost."""
        cause = Cause.define_failed if self.definer else Cause.load_failed
        return cause.outcome(function=self.definer, problem=self.problem, host=self.host)


def record(tx: Transaction, host: str, minute: datetime, problem: str, definer: str = "") -> None:
    alike = _row.host == host, _row.definer == definer, _row.problem == problem
    goes_on = _row.last_minute.between(minute - MINUTE, minute)
    has_room = _row.first_minute > minute - _LONGEST_ROW
    if not tx.update(load_failures, *alike, goes_on, has_room, last_minute=minute):
        tx.insert(load_failures, LoadFailure(host, definer, problem, minute, minute)._asdict())


def during(tx: Transaction, start: datetime, end: datetime) -> list[LoadFailure]:
    """Those that cover some time in a period, by host."""
    ends = _row.last_minute > start - MINUTE, _row.last_minute <= end + _LONGEST_ROW
    return sorted(tx.select(LoadFailure, load_failures, *ends, _row.first_minute <= end))
