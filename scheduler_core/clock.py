"""The one source of time, so that tests can move it."""

import time
from datetime import UTC, datetime, timedelta

MINUTE = timedelta(minutes=1)
# Subtracted from an instant to turn "strictly after" into "at or after".
JUST = timedelta(microseconds=1)


class Clock:
    def now(self) -> datetime:
        return datetime.now(UTC)

    def monotonic(self) -> float:
        return time.monotonic()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def from_database(self, reading: datetime) -> datetime:
        """What a reading of the database server's clock means on this clock."""
        return reading


def minute_of(instant: datetime) -> datetime:
    return instant.replace(second=0, microsecond=0)


def minute_number(instant: datetime) -> int:
    """Whole minutes since 1970."""
    return int(instant.timestamp()) // 60


def minute_at(number: int) -> datetime:
    """The reverse of `minute_number`."""
    return datetime.fromtimestamp(number * 60, UTC)
