"""Timezones by name."""

from functools import cache, lru_cache
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones


def find_zone(name: str | ZoneInfo) -> ZoneInfo:
    """The zone of this name, whatever its case and blanks; ValueError names the closest one."""
    return _zone_named(str(name))


@lru_cache(maxsize=1024)
def _zone_named(name: str) -> ZoneInfo:
    key = "/".join("_".join(part.split()) for part in name.split("/"))
    try:
        return ZoneInfo(key)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        if spelled := _names().get(key.lower()):
            return ZoneInfo(spelled)
    raise ValueError(f"{name!r} is not a timezone; {_advice(key.lower())}")


@cache
def _names() -> dict[str, str]:
    return {name.lower(): name for name in sorted(available_timezones())}


def _advice(key: str) -> str:
    from difflib import get_close_matches

    cities = {lower.rpartition("/")[2]: name for lower, name in _names().items()}
    known = cities | _names()
    # The closest name to an offset is Etc/GMT+3 or the like, whose sign is the other way round.
    if not any(map(str.isdigit, key)) and (close := get_close_matches(key, known, 1, 0.75)):
        return f"did you mean {known[close[0]]!r}?"
    return "use a name such as 'Europe/Paris' or 'UTC'"
