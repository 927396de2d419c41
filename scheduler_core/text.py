"""Small pieces of English: a time, a count and a list of names."""

from collections.abc import Collection
from datetime import datetime, tzinfo
from itertools import islice

_NAMED = 3


def moment(instant: datetime, zone: tzinfo) -> str:
    local = instant.astimezone(zone)
    return f"{local:%Y-%m-%d %H:%M}{f':{local:%S}' if local.second else ''} {local:%Z}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Collection[str]) -> str:
    """Such as "a, b, c and 4 more"."""
    *first, last = islice(names, _NAMED)
    if len(names) > _NAMED:
        first, last = [*first, last], f"{len(names) - _NAMED:,} more"
    return f"{', '.join(first)} and {last}" if first else last
