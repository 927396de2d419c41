"""Where a zone's offset changes. All times here are minutes since the epoch, in UTC."""

from bisect import bisect_left
from datetime import datetime, timedelta
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

DAY_MINUTES = 24 * 60
BLOCK_MINUTES = 128 * DAY_MINUTES
_MINUTE = timedelta(minutes=1)


class OffsetPeriod(NamedTuple):
    """A period with one UTC offset, up to `end`, and the change that began it if that is recent."""

    end: int
    offset: int
    changed_at: int
    # Positive when the clock jumped forward, negative when it went back.
    shift: int


@lru_cache(maxsize=4096)
def offset_periods(zone: ZoneInfo, block: int) -> tuple[OffsetPeriod, ...]:
    """The periods that cover one block of time, in order."""

    def offset_at(minute: int) -> int:
        return (datetime.fromtimestamp(minute * 60, zone).utcoffset() or timedelta(0)) // _MINUTE

    # zoneinfo does not list its transitions, so look once a day, and closer where it differs.
    # Start early: a repeated hour can reach into the block.
    start, end = block * BLOCK_MINUTES - 2 * DAY_MINUTES, (block + 1) * BLOCK_MINUTES
    periods = []
    offset, changed_at, shift = offset_at(start), start, 0
    for day in range(start, end, DAY_MINUTES):
        new_offset = offset_at(day + DAY_MINUTES)
        if new_offset != offset:
            minutes = range(day, day + DAY_MINUTES)
            change = day + bisect_left(minutes, True, key=lambda m: offset_at(m) == new_offset)
            periods.append(OffsetPeriod(change, offset, changed_at, shift))
            offset, changed_at, shift = new_offset, change, new_offset - offset
    return (*periods, OffsetPeriod(end, offset, changed_at, shift))
