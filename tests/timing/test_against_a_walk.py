"""Timetables beside a walk of the real clock, minute by minute, as Debian's cron does it."""

import random
from datetime import UTC, datetime, timedelta
from itertools import takewhile
from zoneinfo import ZoneInfo

import pytest

from scheduler_core.timing.clock_changes import BLOCK_MINUTES
from scheduler_core.timing.times_of_day import Window
from scheduler_core.timing.timetable import Span, Timetable

MINUTE = timedelta(minutes=1)
CHANGES = [
    ("America/New_York", "2027-03-14T07:00Z"),
    ("America/New_York", "2027-11-07T06:00Z"),
    ("Europe/Dublin", "2027-10-31T01:00Z"),
    ("Australia/Lord_Howe", "2027-10-02T15:30Z"),
    ("Australia/Lord_Howe", "2027-04-03T15:00Z"),
    ("Africa/Cairo", "2026-04-23T22:00Z"),
    ("Africa/Cairo", "2026-10-29T21:00Z"),
    ("America/Nuuk", "2025-03-30T01:00Z"),
    ("America/Havana", "2025-11-02T05:00Z"),
    ("Antarctica/Troll", "2025-03-30T01:00Z"),
    ("Antarctica/Troll", "2025-10-26T01:00Z"),
    ("Pacific/Apia", "2011-12-30T10:00Z"),
    ("Asia/Kathmandu", "2028-02-29T18:15Z"),
    ("Europe/Berlin", datetime.fromtimestamp(165 * BLOCK_MINUTES * 60, UTC).isoformat()),
]


def random_field(chance, values, likely):
    """A field's text, and the values that it means."""
    form = chance.choice(["star", "step", "list", "list", "range"])
    if form == "star":
        return "*", set(values)
    if form == "step":
        step = chance.choice([2, 3, 5])
        return f"*/{step}", set(values[::step])
    low, high = sorted([chance.choice(likely), chance.choice(values)])
    if form == "list":
        return f"{low},{high}", {low, high}
    return f"{low}-{high}", set(range(low, high + 1))


def random_schedule(chance, local):
    minute, minutes = random_field(chance, range(60), [0, 15, 30, 59])
    hour, hours = random_field(chance, range(24), [23, 0, 1, 2, 3])
    day, days = random_field(chance, range(1, 32), [local.day])
    weekday, weekdays = random_field(chance, range(7), [local.isoweekday() % 7])

    def matches(wall):
        on = wall.day in days, wall.isoweekday() % 7 in weekdays
        on_day = all(on) if "*" in (day[0], weekday[0]) else any(on)
        return on_day and wall.hour in hours and wall.minute in minutes

    return f"{minute} {hour} {day} * {weekday}", matches, "*" not in (minute[0], hour[0])


def allowed(windows, wall):
    minute = wall.hour * 60 + wall.minute
    return all(
        inside == (start <= minute <= end if start <= end else minute >= start or minute <= end)
        for start, end, inside in windows
    )


def walk(zone, start, end, matches, fixed, windows):
    now = start
    reached = (start - MINUTE).astimezone(zone).replace(tzinfo=None)
    while now < end:
        wall = now.astimezone(zone).replace(tzinfo=None)
        # Fixed times go by every wall minute not reached before: none, one, or a skipped hour's.
        new = [reached + MINUTE * (n + 1) for n in range((wall - reached) // MINUTE)]
        if allowed(windows, wall) and any(
            matches(minute) and allowed(windows, minute) for minute in (new if fixed else [wall])
        ):
            yield now
        reached = max(reached, wall)
        now += MINUTE


@pytest.mark.parametrize(("zone", "change"), CHANGES)
def test_due_next_and_missed_agree_with_the_walk(zone, change):
    chance = random.Random(zone + change)
    zone, change = ZoneInfo(zone), datetime.fromisoformat(change)
    start, end = change - timedelta(hours=12), change + timedelta(hours=14)
    compared = 0
    for _ in range(25):
        expression, matches, fixed = random_schedule(chance, change.astimezone(zone))
        seconds = chance.choice([None, None, None, 20, 30])
        windows = tuple(
            Window(chance.randrange(1440), chance.randrange(300), chance.random() < 0.5)
            for _ in range(chance.choice([0, 0, 1, 2]))
        )
        minutes = list(walk(zone, start, end, matches, fixed, windows))
        slots = [m + timedelta(seconds=s) for m in minutes for s in range(0, 60, seconds or 60)]
        try:
            timetable = Timetable.of(expression, zone, seconds, windows)
        except ValueError:
            assert slots == [], expression
            continue

        found = timetable.slots_after(start - timedelta(microseconds=1))
        assert list(takewhile(end.__gt__, found)) == slots, timetable
        compared += len(slots)
        for _ in range(10):
            anywhere = (change + timedelta(seconds=chance.uniform(-9000, 9000)) for _ in range(4))
            instants = [*anywhere, change, *chance.sample(slots, min(2, len(slots)))]
            after, through = sorted(chance.sample(instants, 2))
            inside = [slot for slot in slots if after < slot <= through]
            expected = Span(inside[0], inside[-1], len(inside)) if inside else None
            assert timetable.span(after, through) == expected, (timetable, after, through)

            following, latest = timetable.next_after(after), timetable.latest_through(after)
            assert latest <= after < following
            assert timetable.next_after(latest) == following
            if later := [slot for slot in slots if slot > after]:
                assert following == later[0], (timetable, after)
    assert compared > 500
