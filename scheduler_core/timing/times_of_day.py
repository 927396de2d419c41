"""Times of day as people type them, and windows between two of them."""

import re
from datetime import time
from functools import lru_cache
from typing import NamedTuple

TimeOfDay = str | int | time

_WORDS = {"midnight": time(0), "noon": time(12), "midday": time(12)}
_PATTERN = r"(\d{1,2})(?::(\d{1,2})(?::(\d{1,2}))?)?\s*(?:([ap])\.?\s*m\.?)?"


class Window(NamedTuple):
    """Minutes of the day, both ends included, that slots must be inside (or outside) of."""

    start: int
    end: int
    inside: bool = True

    def allows(self, minute: int) -> bool:
        # Counting from the start makes a window across midnight no special case.
        return ((minute - self.start) % 1440 <= (self.end - self.start) % 1440) == self.inside

    def __str__(self) -> str:
        start, end = (f"{minute // 60:02}:{minute % 60:02}" for minute in (self.start, self.end))
        return f"{'' if self.inside else 'not '}between {start} and {end}"


def parse_time_of_day(value: TimeOfDay) -> time:
    """Read "3:00", "03:00:00", 3, "3pm" or "noon"; raise ValueError for anything else."""
    if isinstance(value, time):
        if value.tzinfo is not None:
            raise ValueError("a time of day cannot carry a zone; give that to timezone()")
        return value
    return _read_time(str(value))


@lru_cache(maxsize=4096)
def _read_time(value: str) -> time:
    text = value.strip().lower()
    if text in _WORDS:
        return _WORDS[text]
    if found := re.fullmatch(_PATTERN, text):
        hour, minute, second = (int(part or 0) for part in found.groups()[:3])
        half = found[4]
        if minute < 60 and second < 60 and (1 <= hour <= 12 if half else hour < 24):
            if half:
                hour = hour % 12 + (12 if half == "p" else 0)
            return time(hour, minute, second)
    raise ValueError(f"{value!r} is not a time of day; {_advice(text)}")


def _advice(text: str) -> str:
    if past := re.fullmatch(r"[*x]*:([0-5]?\d)|(2[5-9]|[3-5]\d)", text):
        return f"for minutes past the hour use hourly_at({int(past[1] or past[2])})"
    if re.fullmatch(rf"{_PATTERN}\s*(?:z|[a-z]{{3,4}}|[+-]\d\d:?\d\d|\w+/[\w/]+)", text):
        return 'write it as "00:00" to "23:59", and give a zone to timezone()'
    if re.search(r"\d['\"apm]*(?:,| and) ?['\"]?\d", text):
        return "give one time; for several use twice_daily(), cron() or a task for each"
    if text.startswith(("sun", "mon", "tue", "wed", "thu", "fri", "sat")):
        return 'weekdays go in days(), or in one list: weekly_on(["Mon", "Thu"], "08:00")'
    return 'write "00:00" to "23:59", or "3pm"'


def parse_window(start: TimeOfDay, end: TimeOfDay, *, inside: bool) -> Window:
    """A window of whole minutes. It may end at "24:00"."""
    if str(end).strip() in ("24", "24:00", "24:00:00"):
        end = "23:59"
    first, last = parse_time_of_day(start), parse_time_of_day(end)
    has_no_am_or_pm = not isinstance(end, time) and re.fullmatch(r"\s*[1-9][\d:]*\s*", str(end))
    if has_no_am_or_pm and last.hour < first.hour <= 12:
        # From ten o'clock there is no leading zero to mark the morning.
        morning = f"{last:%H:%M}{'am' if last.hour >= 10 else ''}"
        raise ValueError(
            f"{start!r} to {end!r} may end in the afternoon or the next morning;"
            f' write "{last.hour + 12}:{last:%M}" or "{morning}"'
        )
    if first.second:
        raise ValueError(f"a window starts on a whole minute; drop the seconds from {start!r}")
    return Window(first.hour * 60 + first.minute, last.hour * 60 + last.minute, inside)
