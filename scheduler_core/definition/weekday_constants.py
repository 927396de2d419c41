"""Weekday numbers that were written as constants, such as `calendar.MONDAY`.

Python counts Monday as 0 and cron counts Sunday as 0. Before Python 3.12 `calendar.MONDAY` is a
plain 0, so only the caller's code tells it from the 0 that means Sunday.
"""

import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from opcode import EXTENDED_ARG, opname
from types import FrameType, ModuleType

from scheduler_core.definition.arguments import flatten
from scheduler_core.timing.fields import WEEKDAY_NAMES

_PYTHON_WEEK = (*WEEKDAY_NAMES[1:], WEEKDAY_NAMES[0])
_CONSTANTS = frozenset(name.upper() for name in WEEKDAY_NAMES)
_PLAIN_CONSTANTS = sys.version_info < (3, 12)
# No list of weekdays is longer than this, in bytes of code.
_REACH = 600


def as_written(word: str, values: tuple[object, ...], caller: FrameType) -> list[object]:
    """The weekdays given to `word`, with each of Python's numbers replaced by its name."""
    if any(isinstance(value, dict) and not all(value.values()) for value in values):
        raise ValueError("every key of a dict would count; give a list of the days that you want")
    days = list(flatten(values))
    if not any(type(day) is int for day in days):
        return days
    numbers = sorted(day for day in days if isinstance(day, int))
    literals, names = _arguments(word, caller)
    named = sorted(n for name in names for n, day in enumerate(_PYTHON_WEEK) if _says(name, day))
    if named == numbers:
        return [_PYTHON_WEEK[day] if type(day) is int else day for day in days]
    if sorted((n + 1) % 7 for n in named) == sorted(n % 7 for n in numbers):
        return days
    in_doubt = named or (_PLAIN_CONSTANTS and not literals.issuperset(numbers))
    if in_doubt and _may_come_from_calendar(names, caller):
        raise ValueError(
            "a number here may come from calendar.MONDAY or its kin, which count Monday as 0"
            ' where cron counts Sunday as 0; give the weekday by name, such as "Monday"'
        )
    return days


def _says(name: str, day: str) -> bool:
    return len(name) >= (2 if name.isupper() else 3) and day.startswith(name.lower())


def _arguments(word: str, caller: FrameType) -> tuple[set[object], tuple[str, ...]]:
    """The literals that open the running call's arguments, and all the names in them."""
    code = caller.f_code
    literals: set[object] = set()
    names: list[str] = []
    for operation, argument in _backwards(code.co_code, caller.f_lasti):
        if operation == "LOAD_CONST":
            value = code.co_consts[argument]
            literals.update(value if isinstance(value, tuple | frozenset) else [value])
        elif operation in ("LOAD_NAME", "LOAD_GLOBAL", "LOAD_ATTR", "LOAD_METHOD"):
            # These keep a flag in the lowest bit.
            flagged = operation == "LOAD_GLOBAL" or (
                operation == "LOAD_ATTR" and not _PLAIN_CONSTANTS
            )
            name = code.co_names[argument >> flagged]
            if name == word and operation in ("LOAD_ATTR", "LOAD_METHOD"):
                return literals, tuple(names)
            names.append(name)
            literals.clear()
        elif operation.startswith(("LOAD_FAST", "LOAD_DEREF")):
            # From 3.13 one instruction can load two variables.
            slots = divmod(argument, 16) if operation.count("FAST") == 2 else [argument]
            names += [code.co_varnames[slot] for slot in slots if slot < code.co_nlocals]
            literals.clear()
        elif operation == "POP_TOP":
            break
    # The method was not called by its name, so what was read belongs to other code.
    return set(), ()


def _backwards(code: bytes, call: int) -> Iterator[tuple[str, int]]:
    """The instructions before a call. `dis` would decode the whole module first."""
    for at in range(call - 2, max(call - _REACH, 0), -2):
        if code[at]:
            start = at
            while code[start - 2] == EXTENDED_ARG:
                start -= 2
            yield opname[code[at]], int.from_bytes(code[start + 1 : at + 2 : 2])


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
        return bool(imported and re.search("|".join(_CONSTANTS).encode(), text))
    return False
