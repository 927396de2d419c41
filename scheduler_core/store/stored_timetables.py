"""A timetable as JSON, for a release that no longer has it."""

from typing import Any

from scheduler_core.timing.excepted_days import Calendar, ExceptedDays
from scheduler_core.timing.steps import Step
from scheduler_core.timing.times_of_day import Window
from scheduler_core.timing.timetable import NO_EXTRAS, Extras, Timetable
from scheduler_core.timing.zones import find_zone


def definition_of(timetable: Timetable | None) -> list[Any] | None:
    if timetable is None:
        return None
    extras, excepted = timetable.extras, timetable.extras.excepted or ExceptedDays()
    parts = [timetable.fields, timetable.zone.key, timetable.every_seconds, timetable.windows]
    if extras == NO_EXTRAS:
        return parts
    days = {"excepted": sorted(excepted.listed), "has_calendars": bool(excepted.calendars)}
    return [*parts, extras._asdict() | days]


def timetable_from(
    definition: list[Any] | None, calendars: tuple[Calendar, ...] = ()
) -> Timetable | None:
    """A calendar cannot be stored, so those that the task has now stand in for those it had."""
    if not definition:
        return None
    fields, zone, seconds, windows, *more = definition
    extras = _extras_from(calendars, **more[0]) if more else NO_EXTRAS
    try:
        hours = tuple(map(Window._make, windows))
        return Timetable.of(fields, find_zone(zone), seconds, hours, extras)
    except ValueError:
        return None  # this host lacks the zone, or this version refuses the expression


def _extras_from(
    calendars: tuple[Calendar, ...],
    step: list[Any] | None,
    excepted: list[int],
    has_calendars: bool,
    **numbers: Any,
) -> Extras:
    days = ExceptedDays(frozenset(excepted), calendars if has_calendars else ())
    return Extras(step=Step(*step) if step else None, excepted=days or None, **numbers)
