"""Weekday numbers that were written as constants, such as `calendar.MONDAY`.

Python counts Monday as 0 and cron counts Sunday as 0. Before Python 3.12 `calendar.MONDAY` is a
plain 0, so only the caller's code tells it from the 0 that means Sunday.
"""

import re
import sys
from contextlib import suppress
from functools import lru_cache
from types import FrameType, ModuleType

from scheduler_core.definition.call_site import read_call
from scheduler_core.definition.validation import flatten
from scheduler_core.timing.fields import WEEKDAY_NAMES

_PYTHON_WEEK = (*WEEKDAY_NAMES[1:], WEEKDAY_NAMES[0])
_CONSTANTS = frozenset(name.upper() for name in WEEKDAY_NAMES)
_PLAIN_CONSTANTS = sys.version_info < (3, 12)
_NUMBER = re.compile(r"(?<![#/\d])\d+")
_USE = "|".join([*_CONSTANTS, r"getattr\(\s*calendar\b"]).encode()


def constants_to_names(method: str, values: tuple[object, ...], caller: FrameType) -> list[object]:
    """The weekdays given to `method`, with each of Python's numbers replaced by its name."""
    if any(isinstance(value, dict) and not all(value.values()) for value in values):
        raise ValueError("every key of a dict would count; give a list of the days that you want")
    days = list(flatten(values))
    plain = any(type(day) is int for day in days)
    in_text = [int(n) for day in days if isinstance(day, str) for n in _NUMBER.findall(day)]
    if not plain and not in_text:
        return days
    numbers = sorted(day for day in days if isinstance(day, int))
    call = read_call(method, caller)
    named = sorted(
        n for name in call.names for n, day in enumerate(_PYTHON_WEEK) if _stands_for(name, day)
    )
    if named and named == numbers:
        return [_PYTHON_WEEK[day] if type(day) is int else day for day in days]
    if sorted((n + 1) % 7 for n in named) == sorted(n % 7 for n in numbers + in_text):
        return days
    literal = call.written_out or (plain and call.literals.issuperset(numbers))
    in_doubt = named or (_PLAIN_CONSTANTS and plain and not literal)
    if (not literal and _names_calendar(call.names, caller)) or (
        in_doubt and _may_come_from_calendar(call.names, caller)
    ):
        raise ValueError(
            "a number here may come from calendar.MONDAY or its kin, which count Monday as 0"
            ' where cron counts Sunday as 0; give the weekday by name, such as "Monday"'
        )
    return days


def _stands_for(name: str, day: str) -> bool:
    return len(name) >= (2 if name.isupper() else 3) and day.startswith(name.lower())


def _names_calendar(names: tuple[str, ...], caller: FrameType) -> bool:
    """Whether one of these is the module, under any name, or a thing such as its `day_name`."""
    if (calendar := sys.modules.get("calendar")) is None:
        return False
    values = (caller.f_locals.get(name, caller.f_globals.get(name)) for name in names)
    return any(value is calendar or type(value).__module__ == "calendar" for value in values)


def _may_come_from_calendar(names: tuple[str, ...], caller: FrameType) -> bool:
    used = caller.f_code.co_names
    if "calendar" in used and not _CONSTANTS.isdisjoint(used):
        return True
    files = [caller.f_code.co_filename, *_files_that_define(names)]
    if caller.f_back and caller.f_code.co_argcount:
        files.append(caller.f_back.f_code.co_filename)
    for name in names:
        if isinstance(owner := caller.f_globals.get(name), type):
            files.append(getattr(sys.modules.get(owner.__module__), "__file__", None) or "")
    return any(map(_uses_calendars_weekdays, files))


@lru_cache(maxsize=256)
def _files_that_define(names: tuple[str, ...]) -> list[str]:
    """The modules in which one of these names is a number or a collection."""
    # Not vars(), which would make a lazy module load.
    namespaces = (
        object.__getattribute__(module, "__dict__")
        for module in list(sys.modules.values())
        if issubclass(type(module), ModuleType)
    )
    return [
        namespace.get("__file__") or ""
        for namespace in namespaces
        for name in names
        if type(namespace.get(name)) in (int, list, tuple, set, frozenset, dict, range)
    ]


@lru_cache(maxsize=256)
def _uses_calendars_weekdays(file: str) -> bool:
    with suppress(OSError), open(file, "rb") as source:
        text = source.read()
        imported = re.search(rb"(?m)^[ \t]*(?:import [\w ,]*\bcalendar\b|from calendar )", text)
        return bool(imported and re.search(_USE, text))
    return False
