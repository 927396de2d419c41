"""A timetable as JSON, for a release that no longer has it."""

from datetime import datetime
from functools import lru_cache
from typing import Any

from scheduler_core.timing.excepted_days import ExceptedDays
from scheduler_core.timing.steps import Step
from scheduler_core.timing.times_of_day import Window
from scheduler_core.timing.timetable import NO_EXTRAS, Extras, Timetable
from scheduler_core.timing.zones import find_zone

# Thousands of tasks may share one calendar.
_as_listed = lru_cache(maxsize=16)(ExceptedDays.as_listed)


def definition_of(timetable: Timetable | None, now: datetime) -> list[Any] | None:
    if timetable is None:
        return None
    extras = timetable.extras
    parts = [timetable.fields, timetable.zone.key, timetable.every_seconds, timetable.windows]
    if extras == NO_EXTRAS:
        return parts
    listed = extras.excepted and _as_listed(extras.excepted, now.date())
    return [*parts, extras._asdict() | {"excepted": listed}]


def timetable_from(definition: list[Any] | None) -> Timetable | None:
    if not definition:
        return None
    fields, zone, seconds, windows, *more = definition
    extras = _extras_from(**more[0]) if more else NO_EXTRAS
    try:
        hours = tuple(map(Window._make, windows))
        return Timetable.of(fields, find_zone(zone), seconds, hours, extras)
    except ValueError:
        return None  # this host lacks the zone, or this version refuses the expression


def _extras_from(step: list[Any] | None, excepted: list[int] | None, **numbers: Any) -> Extras:
    days = ExceptedDays(frozenset(excepted)) if excepted else None
    return Extras(step=Step(*step) if step else None, excepted=days, **numbers)
