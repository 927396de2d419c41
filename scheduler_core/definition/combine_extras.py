"""How intervals, dates, holidays and spread combine with the fields that a chain has chosen."""

from collections.abc import Mapping
from datetime import datetime
from functools import reduce
from operator import or_
from zoneinfo import ZoneInfo

from scheduler_core.definition.timing_terms import (
    CALENDAR,
    ELAPSED,
    ONCE,
    ONCE_HOUR,
    Bound,
    Choice,
    Levels,
    Spread,
)
from scheduler_core.timing.days import date_of, day_number
from scheduler_core.timing.excepted_days import ExceptedDays
from scheduler_core.timing.fields import DAY, HOUR, MINUTE, WEEKDAY
from scheduler_core.timing.moments import Moment, parse_moment
from scheduler_core.timing.steps import Step, parse_step
from scheduler_core.timing.timetable import Extras

_Chosen = Mapping[int, Choice]
_NO_DAYS = ExceptedDays()


def with_extras(chosen: _Chosen, levels: Levels, zone: ZoneInfo) -> tuple[dict[int, str], Extras]:
    """The values of cron's fields, and the rest. Raises ValueError."""
    fields = {position: choice.value for position, choice in chosen.items()}
    start, starting, ending = _bounds(levels, zone)
    step = None
    if ONCE in chosen:
        slot = _only_slot(chosen, zone)
        if not (starting or slot) <= slot <= (ending or slot):
            raise ValueError("once_at() is outside starting() and ending(); move one of them")
        step, starting, ending = Step(60, "seconds", slot), slot, slot
        fields |= {MINUTE: "*", HOUR: "*"}
    elif ELAPSED in chosen:
        step = parse_step(fields[ELAPSED])
        step = step._replace(origin=start.first) if start else step
    elif CALENDAR in chosen:
        step = parse_step(fields[CALENDAR])
        step = step._replace(origin=day_number(start.wall.date())) if start else step
        fields |= _from_origin(chosen, step, start)
        # Then cron's fields say it all.
        step = None if step.length == 1 or step[:2] == (7, "days") else step
    terms = [term for level in levels for term in level]
    excepted = reduce(or_, (each for each in terms if isinstance(each, ExceptedDays)), _NO_DAYS)
    return fields, Extras(step, starting, ending, excepted or None, _spread(levels))


def _bounds(levels: Levels, zone: ZoneInfo) -> tuple[Moment | None, int | None, int | None]:
    """What an interval is counted from, and the first and last time for a slot."""
    innermost: dict[str, Moment] = {}
    narrowing: list[tuple[str, Moment]] = []
    for level in levels:
        own: dict[str, Moment] = {}
        for method, text, only_narrows in (each for each in level if isinstance(each, Bound)):
            moment = _read(method, text, zone)
            if only_narrows:
                narrowing.append((method, moment))
            elif own.setdefault(method, moment) != moment:
                raise ValueError(f"{method}() is given two different values; keep one")
        innermost |= own
    bounds = [*innermost.items(), *narrowing]
    starting = max((each.first for method, each in bounds if method == "starting"), default=None)
    ending = min((each.last for method, each in bounds if method == "ending"), default=None)
    if starting is not None and ending is not None and ending < starting:
        raise ValueError("ending() is before starting(); swap them, or correct a date")
    return innermost.get("starting"), starting, ending


def _only_slot(chosen: _Chosen, zone: ZoneInfo) -> int:
    moment = _read("once_at", chosen[ONCE].value, zone)
    if chosen[HOUR].value == ONCE_HOUR:
        return moment.first
    hour, minute = chosen[HOUR].value, chosen[MINUTE].value
    if not (hour + minute).isdecimal():
        method = chosen[HOUR].source.method
        raise ValueError(f"once_at() has one slot and {method}() several; keep one")
    return parse_moment(f"{moment.wall:%Y-%m-%d} {hour:0>2}:{minute:0>2}", zone).first


def _from_origin(chosen: _Chosen, step: Step, start: Moment | None) -> dict[int, str]:
    """The time of day, the weekday and the day of the month that no method has set."""
    fields, origin = dict[int, str](), date_of(step.origin)
    if start and chosen[HOUR].source.method == "every":
        fields |= _time_of(start.wall)
    if step.unit == "months" and WEEKDAY in chosen:
        raise ValueError(
            f"every() counts months and {chosen[WEEKDAY].source.method}() sets a weekday;"
            ' for the first Monday of every second month write cron("0 0 * */2 1#1")'
        )
    if step.unit == "days" and DAY in chosen:
        raise ValueError(
            f"every() counts days and {chosen[DAY].source.method}() sets a day of the month;"
            ' keep one, or count months: every("2 months")'
        )
    if step.unit == "months" and DAY not in chosen:
        fields[DAY] = str(origin.day)
    if step.is_in_weeks and WEEKDAY not in chosen:
        fields[WEEKDAY] = str(origin.isoweekday() % 7)
    return fields


def _time_of(wall: datetime) -> dict[int, str]:
    if wall.second:
        raise ValueError(
            "every() in days, weeks or months runs on the minute; drop the seconds from"
            " starting(), or give the time to at()"
        )
    return {MINUTE: str(wall.minute), HOUR: str(wall.hour)}


def _spread(levels: Levels) -> int:
    seconds = 0
    for level in levels:
        if len(own := {each.seconds for each in level if isinstance(each, Spread)}) > 1:
            raise ValueError("spread() is given two different values; keep one")
        seconds = own.pop() if own else seconds
    return seconds


def _read(method: str, text: str, zone: ZoneInfo) -> Moment:
    try:
        return parse_moment(text, zone)
    except ValueError as error:
        raise ValueError(f"{method}(): {error}") from None
