"""Intervals, bounds, excepted days and offsets, against a walk over every candidate."""

import random
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from scheduler_core.timing import patterns
from scheduler_core.timing.days import day_number
from scheduler_core.timing.excepted_days import ExceptedDays
from scheduler_core.timing.steps import Step
from scheduler_core.timing.times_of_day import Window
from scheduler_core.timing.timetable import Extras, Span, Timetable

# Each with a day on which its clock changes.
CHANGES = {
    "Europe/Madrid": "2027-10-31",
    "America/New_York": "2027-03-14",
    "Australia/Lord_Howe": "2027-04-04",
    "America/Santiago": "2027-09-05",
    "America/Havana": "2027-11-07",
}
DAY = 86400


def at(second):
    return datetime.fromtimestamp(second, UTC)


@pytest.mark.parametrize("key", CHANGES)
def test_next_latest_and_span_agree_with_a_walk(key):
    chance, zone, compared = random.Random(key), ZoneInfo(key), 0
    middle = int(datetime.fromisoformat(CHANGES[key]).replace(tzinfo=zone).timestamp())
    for _ in range(60):
        length = chance.choice([45, 90, 420, 3600, 5400, 7 * 3600, 25 * 3600])
        first, last = middle - chance.randrange(3 * DAY), middle + chance.randrange(3 * DAY)
        weekdays = chance.choice([range(7), range(1, 6), (0, 6)])
        edges = ((chance.randrange(1440), chance.randrange(1440)) for _ in range(2))
        windows = tuple(Window(*pair, inside=not n) for n, pair in enumerate(edges))
        windows = windows[: chance.randrange(3)]
        excepted = {day_number(at(middle + chance.randrange(-2, 3) * DAY).date())}
        offset = chance.choice([0, 17, 1020, 5 * 3600])
        step = Step(length, "seconds", first - chance.randrange(length))
        extras = Extras(step, first, last, ExceptedDays(frozenset(excepted)), offset + 1, offset)
        expected = [
            at(second + offset)
            for second in range(step.origin, last + 1, length)
            if second >= first
            and (local := at(second).astimezone(zone)).isoweekday() % 7 in weekdays
            and day_number(local.date()) not in excepted
            and all(window.allows(local.hour * 60 + local.minute) for window in windows)
        ]
        if not expected:
            continue
        fields = f"* * * * {','.join(map(str, weekdays))}"
        timetable = Timetable.of(fields, zone, None, windows, extras)
        assert list(timetable.slots_after(at(0))) == expected, timetable
        for _ in range(5):
            after, through = sorted(at(middle + chance.randrange(-4 * DAY, 4 * DAY)) for _ in "ab")
            inside = [slot for slot in expected if after < slot <= through]
            span = Span(inside[0], inside[-1], len(inside)) if inside else None
            assert timetable.span(after, through) == span, timetable
            earlier = (slot for slot in reversed(expected) if slot <= through)
            assert timetable.latest_through(through) == next(earlier, None), timetable
        compared += 1
    assert compared > 30


@pytest.mark.parametrize(
    "fields, step",
    [
        ("* * * * *", Step(45, "seconds")),
        ("* * * * 1-5", Step(5400, "seconds")),
        ("0 9 * * *", Step(3, "days")),
        ("0 9 * * 1", Step(14, "days")),
        ("0 9 15 * *", Step(5, "months")),
    ],
)
def test_a_century_after_its_start_takes_no_more_steps_than_a_day_after(fields, step, monkeypatch):
    timetable = Timetable.of(fields, ZoneInfo("Europe/Madrid"), extras=Extras(step, starting=0))
    days, first_day_from = [], patterns.first_day_from
    monkeypatch.setattr(
        patterns, "first_day_from", lambda *args: days.append(args) or first_day_from(*args)
    )
    for since in (timedelta(days=1), timedelta(days=36525)):
        days.clear()
        slot = timetable.next_after(at(0) + since)
        assert timedelta(0) < slot - (at(0) + since) < timedelta(days=160)
        assert len(days) < 10
