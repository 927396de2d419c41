"""Lengths of time, to and from text."""

import re
from datetime import timedelta
from functools import lru_cache

_LONGEST = timedelta(days=36525)
_UNIT_SECONDS = {
    name: seconds
    for seconds, names in (
        (0.001, "ms msec millisecond milliseconds"),
        (1, "s sec secs second seconds"),
        (60, "m min mins minute minutes"),
        (3600, "h hr hrs hour hours"),
        (86400, "d day days"),
        (604800, "w wk week weeks"),
    )
    for name in names.split()
}
_NUMBER = r"\d+(?:\.\d+)?|\.\d+"
_PART = rf"({_NUMBER})\s*([a-z]+)(?:\s+and\s+|,\s+|\s*)"
_EXAMPLES = 'write "90s", "15m", "1h30m" or "2d"'


def parse_duration(value: timedelta | str) -> timedelta:
    """Read a timedelta or text such as "90s" or "1h30m"; raise ValueError for anything else."""
    seconds = value.total_seconds() if isinstance(value, timedelta) else _read_seconds(str(value))
    if seconds < 0:
        raise ValueError("a duration cannot be negative")
    if seconds > _LONGEST.total_seconds():
        raise ValueError("a duration cannot be over 100 years")
    return timedelta(seconds=seconds)


@lru_cache(maxsize=1024)
def _read_seconds(value: str) -> float:
    text = value.strip().lower()
    if re.fullmatch(_NUMBER, text):
        raise ValueError(f'{value!r} has no unit; write "{text}s", "{text}m" or "{text}h"')
    if months := re.fullmatch(rf"({_NUMBER})\s*M", value.strip()):
        raise ValueError(
            f'{value!r} may be minutes or months; write "{months[1]}m", or days: "30d"'
        )
    if not re.fullmatch(f"(?:{_PART})+", text):
        raise ValueError(f"{value!r} is not a duration; {_EXAMPLES}")
    seconds = 0.0
    for number, unit in re.findall(_PART, text):
        if unit not in _UNIT_SECONDS:
            raise ValueError(f"{unit!r} in {value!r} is not a unit of fixed length; {_EXAMPLES}")
        seconds += float(number) * _UNIT_SECONDS[unit]
    return seconds


def format_duration(duration: timedelta) -> str:
    """The two largest units at most: "340 ms", "12 s", "5 min", "5 h 3 min", "2 d 4 h"."""
    if duration < timedelta(0):
        return f"-{format_duration(-duration)}"
    if not duration:
        return "0 s"
    if duration < timedelta(seconds=1):
        return f"{duration.microseconds // 1000} ms"
    hours, rest = divmod(duration.seconds, 3600)
    parts = [(duration.days, "d"), (hours, "h"), (rest // 60, "min"), (rest % 60, "s")]
    largest = next(index for index, (amount, _) in enumerate(parts) if amount)
    return " ".join(f"{amount} {unit}" for amount, unit in parts[largest : largest + 2] if amount)
