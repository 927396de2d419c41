"""Random schedules beside APScheduler's own triggers, each ported as docs/apscheduler.md says.

A rule below turns APScheduler's times into those that Tickboard is meant to have instead. After
the rules, the two lists must be equal.
"""

import random
import re
from collections import Counter
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta
from functools import cache
from itertools import takewhile
from typing import NamedTuple
from unittest.mock import patch
from zoneinfo import ZoneInfo

from apscheduler.triggers.calendarinterval import CalendarIntervalTrigger
from apscheduler.triggers.cron import CronTrigger
from apscheduler.triggers.date import DateTrigger
from apscheduler.triggers.interval import IntervalTrigger

from scheduler_core.definition.schedule import Schedule
from tests.support.project import CHECKOUT

SECOND, MINUTE, HOUR, DAY = (timedelta(seconds=each) for each in (1, 60, 3600, 86400))
ZONES = (
    "UTC",
    "Asia/Kathmandu",  # 5:45 ahead
    "America/New_York",
    "Europe/Berlin",
    "Europe/Dublin",  # its winter is the exception
    "Australia/Lord_Howe",  # changes by half an hour
    "Pacific/Chatham",  # southern, and changes at 02:45
    "America/Santiago",  # southern, and changes at midnight
    "America/Havana",  # has midnight twice
    "Antarctica/Troll",  # changes by two hours
)
TRIGGERS = {
    "date": DateTrigger,
    "interval": IntervalTrigger,
    "calendarinterval": CalendarIntervalTrigger,
    "cron": CronTrigger,
}
FOR_EACH_ZONE = {"date": 25, "interval": 60, "calendarinterval": 55, "cron": 110}
WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
POSITIONS = {"1st": "#1", "2nd": "#2", "3rd": "#3", "4th": "#4", "5th": "#5", "last": "L"}
BOUNDS = {"run_date": "once_at", "start_date": "starting", "end_date": "ending"}


class Change(NamedTuple):
    at: datetime
    # Negative if the clock goes back.
    shift: timedelta
    # The earliest time on the wall that is skipped or repeated.
    wall: datetime

    def skips(self, wall):
        return self.wall <= wall < self.wall + self.shift


@cache
def changes_of(zone):
    def offset(instant):
        return instant.astimezone(zone).utcoffset()

    found = []
    for day in (datetime(2017, 1, 1, tzinfo=UTC) + DAY * n for n in range(20 * 365)):
        if shift := offset(day + DAY) - (before := offset(day)):
            at = next(t for n in range(97) if offset(t := day + MINUTE * 15 * n) != before)
            wall = at.replace(tzinfo=None) + min(before, before + shift)
            found.append(Change(at, shift, wall))
    return found


@dataclass(frozen=True)
class Case:
    kind: str
    zone: ZoneInfo
    # APScheduler's arguments. Its dates are dates, or times on the wall.
    arguments: dict
    # Tickboard's methods and their arguments, apart from the dates.
    chain: tuple
    # The period that is compared, with both ends.
    since: datetime
    until: datetime

    def but(self, **arguments):
        return replace(self, arguments=self.arguments | arguments)

    def wall(self, instant):
        return instant.astimezone(self.zone).replace(tzinfo=None)

    def instant(self, wall):
        return wall.replace(tzinfo=self.zone).astimezone(UTC)

    def has(self, instant):
        """Whether it is in the period, and from the start date to the end date."""
        if self.kind == "calendarinterval":
            # Its dates apply on a steady clock too.
            return self.since <= instant <= self.until
        start, end = (self.arguments.get(name) for name in ("start_date", "end_date"))
        return (
            self.since <= instant <= self.until
            and (not start or self.instant(as_time(start)) <= instant)
            and (not end or instant <= self.instant(as_time(end)))
        )

    @property
    def changes(self):
        return [c for c in changes_of(self.zone) if self.since - DAY < c.at < self.until + DAY]

    @property
    def every(self):
        return dict(self.chain).get("every", (None,))[0]

    @property
    def is_in_whole_days(self):
        return isinstance(self.every, timedelta) and not self.every % DAY

    @property
    def has_fixed_times(self):
        expression = dict(self.chain).get("cron", ("0 0",))[0]
        return not any(field.startswith("*") for field in expression.split()[:2])


def as_time(value):
    return value if isinstance(value, datetime) else datetime.combine(value, time())


def fire_times(case):
    """Asked for as a running scheduler does."""

    class Stopped(datetime):
        @classmethod
        def now(cls, zone):
            return case.since.astimezone(zone)

    kind = TRIGGERS[case.kind]
    with patch(f"{kind.__module__}.datetime", Stopped):
        trigger = kind(timezone=case.zone, **case.arguments)
    times, last = [], trigger.get_next_fire_time(None, case.since)
    while last and (instant := last.astimezone(UTC)) <= case.until:
        assert not times or times[-1] < instant, case
        times.append(instant)
        last = trigger.get_next_fire_time(last, last)
    return times


def slots(case):
    schedule = Schedule()
    builder = schedule.exec("true").timezone(case.zone.key)
    dates = [(BOUNDS[name], (value,)) for name, value in case.arguments.items() if name in BOUNDS]
    for method, arguments in (*case.chain, *dates):
        getattr(builder, method)(*arguments)
    (task,) = schedule.compile(timezone="UTC", check_command=lambda arguments: None)
    # Dates that leave a task no slot at all make it invalid.
    assert not task.error or "leave it no slot" in task.error, (task.error, case)
    return list(takewhile(case.until.__ge__, task.slots_after(case.since - SECOND)))


# Random schedules. Each is made around a time on the wall, which mostly lies at a clock change.


def random_case(chance, kind, zone):
    around = datetime(2023, 1, 1) + MINUTE * chance.randrange(2 * 365 * 1440)
    if changes_of(zone) and chance.random() < 0.8:
        # Of past years, which a new release of the zone data does not move.
        change = chance.choice([each for each in changes_of(zone) if each.at.year in (2023, 2024)])
        around = change.wall + MINUTE * chance.choice([-60, -1, 0, 0, 10, 15, 29, 30, 45, 60, 90])
    arguments, chain, reach = MAKERS[kind](chance, around)
    since = around.replace(tzinfo=zone).astimezone(UTC) - whole(reach * chance.uniform(0.1, 1))
    return Case(kind, zone, arguments, tuple(chain), since, since + reach * 2)


def whole(duration, unit=SECOND):
    return duration // unit * unit


def random_start(chance, start):
    return {"start_date": start} if chance.random() < 0.85 else {}


def random_end(chance, around, reach):
    end = around + chance.choice([0 * DAY, whole(reach * chance.random(), MINUTE)])
    return chance.choice([{}, {}, {"end_date": end}, {"end_date": end}, {"end_date": end.date()}])


def random_date(chance, around):
    run_date = chance.choice([around, around, around + SECOND * 17, around.date()])
    return {"run_date": run_date}, [], DAY * 30


def random_interval(chance, around):
    limits = {"weeks": 4, "days": 10, "hours": 30, "minutes": 200, "seconds": 200}
    units = chance.sample(list(limits), chance.choice([1, 1, 2]))
    arguments = {unit: chance.randint(1, limits[unit]) for unit in units}
    length = timedelta(**arguments)
    in_words = f"{length // SECOND}s" if length % HOUR else f"{length // HOUR}h"
    every = chance.choice([length, in_words])
    start = around - length * chance.choice([0, 1, 5, 40])
    if length % DAY:
        start -= SECOND * chance.choice([0, 0, 7])
    start = chance.choice([start, start, start.date()])
    arguments |= random_start(chance, start) | random_end(chance, around, length * 12)
    return arguments, [("every", (every,))], length * 12


def random_calendar_interval(chance, around):
    if chance.random() < 0.6:
        arguments = chance.choice([{"days": 1}, {"days": 3}, {"weeks": 1}, {"weeks": 2, "days": 3}])
        arguments = {unit: count * chance.randint(1, 4) for unit, count in arguments.items()}
        length = timedelta(**arguments)
        start = around.date() - length * chance.choice([0, 1, 5, 40])
    else:
        arguments = chance.choice([{"months": 1}, {"years": 1}, {"years": 1, "months": 2}])
        arguments = {unit: count * chance.choice([1, 1, 2, 3]) for unit, count in arguments.items()}
        length = DAY * (366 * arguments.get("years", 0) + 31 * arguments.get("months", 0))
        start = chance.choice([around.date(), date(2020, 2, 29), date(2021, 8, 31)])
    every = " ".join(f"{count} {unit}" for unit, count in arguments.items())
    arguments |= random_start(chance, start)
    chain = [("every", (every,))]
    if chance.random() < 0.8:
        arguments |= {"hour": around.hour, "minute": around.minute}
        chain += [("at", (around.time(),))]
    reach = min(length * 6, DAY * 2000)
    if end := random_end(chance, around, reach):
        arguments["end_date"] = as_time(end["end_date"]).date()
    return arguments, chain, reach


def random_field(chance, values, likely):
    """In a form that both read in the same way."""
    other, step = chance.choice(values), chance.choice([2, 3, 5])
    low, high = sorted([likely, other])
    stepped = f"{low}-{high}/{step}" if high - low >= step else f"{low}"
    return chance.choice(
        ["*", f"*/{step}", f"{likely}", f"{likely}", f"{low},{high}", f"{low}-{high}", stepped]
    )


def random_days(chance, around):
    """APScheduler's arguments, and cron's day and weekday."""
    weekday, form = WEEKDAYS[around.weekday()], chance.randrange(9)
    if form == 0:
        day = random_field(chance, range(1, 29), around.day)
        return {"day": day}, day, "*"
    if form == 1:
        return {"day": "last"}, "L", "*"
    if form == 2:
        position = chance.choice([list(POSITIONS)[(around.day - 1) // 7], "last"])
        return {"day": f"{position} {weekday}"}, "*", weekday + POSITIONS[position]
    if form == 3:
        week = min((around.day - 1) // 7, 3)
        days = f"{week * 7 + 1}-{week * 7 + 7}"
        return {"day": days, "day_of_week": weekday}, "*", f"{weekday}#{week + 1}"
    if form == 4:
        low, high = sorted([around.weekday(), chance.randrange(7)])
        return {"day_of_week": f"{low}-{high}"}, "*", f"{WEEKDAYS[low]}-{WEEKDAYS[high]}"
    if form == 5:
        return {"day": "*/2", "day_of_week": around.weekday()}, "*/2", weekday
    return {}, "*", "*"


def random_cron(chance, around):
    minute = random_field(chance, range(60), around.minute)
    hour = random_field(chance, range(24), around.hour)
    month = chance.choice(["*", "*", random_field(chance, range(1, 13), around.month)])
    days, day, weekday = random_days(chance, around)
    arguments = {"month": month, **days, "hour": hour, "minute": minute}
    chain = [("cron", (f"{minute} {hour} {day} {month} {weekday}",))]
    if minute.isdecimal() and chance.random() < 0.15:
        arguments["second"] = "*/20"
        chain += [("every_twenty_seconds", ())]
    # Far enough to see several days, unless each has many slots.
    reach = HOUR * 2 if not minute.isdecimal() else DAY
    if re.fullmatch(r"[\d,]+", minute + hour):
        reach = DAY * (100 if days else 5)
    start = around - chance.choice([0 * DAY, whole(reach * chance.random(), MINUTE)])
    arguments |= chance.choice([{}, {}, {"start_date": start}, {"start_date": start.date()}])
    return arguments | random_end(chance, around, reach), chain, reach


MAKERS = {
    "date": random_date,
    "interval": random_interval,
    "calendarinterval": random_calendar_interval,
    "cron": random_cron,
}


# The deliberate differences, each named as in the guide. The first kind changes the arguments, to
# say in APScheduler's terms how Tickboard reads them.


def an_interval_without_a_start_date(case):
    """It is counted from 1970, and not from the present."""
    if not case.every or "start_date" in case.arguments:
        return case
    if case.kind == "interval" and not case.is_in_whole_days:
        return case.but(start_date=case.wall(datetime(1970, 1, 1, tzinfo=UTC)))
    if case.arguments.keys() & {"months", "years"}:
        return case.but(start_date=date(1970, 1, 1))
    sunday = date(1970, 1, 4)
    length = timedelta(**{unit: case.arguments.get(unit, 0) for unit in ("weeks", "days")})
    length = case.every if case.is_in_whole_days else length
    # APScheduler would walk there from 1970, one interval at a time.
    return case.but(start_date=sunday + whole(case.since.date() - 2 * DAY - sunday, length))


def an_end_date_without_a_time(case):
    """It is the end of that day, and not its start."""
    end = case.arguments.get("end_date")
    if case.kind == "calendarinterval" or type(end) is not date:
        return case
    return case.but(end_date=case.wall(case.instant(as_time(end + DAY)) - SECOND))


def an_interval_of_whole_days(case):
    """It keeps its time on the wall, as a calendar interval does."""
    if not case.is_in_whole_days:
        return case
    start = as_time(case.arguments["start_date"])
    arguments = {"days": case.every.days, "hour": start.hour, "minute": start.minute}
    arguments["start_date"] = start.date()
    if end := case.arguments.get("end_date"):
        arguments["end_date"] = end.date() - DAY * (end.time() < start.time())
    return replace(case, kind="calendarinterval", arguments=arguments)


def a_date_in_a_skipped_hour(case):
    """It is the end of the jump, and is not moved by the jump's length."""
    for name in BOUNDS.keys() & case.arguments.keys() if case.kind != "calendarinterval" else ():
        for change in changes_of(case.zone):
            if change.skips(as_time(case.arguments[name])):
                case = case.but(**{name: change.wall + change.shift})
    return case


# The second kind changes the times, and only those that the clock change itself covers.


def a_time_in_a_skipped_hour(case, times):
    """A fixed time runs once when the jump ends, and no other is made up."""
    for at, shift, wall in case.changes if case.kind in ("cron", "calendarinterval") else ():
        if shift > timedelta(0) and (skipped := on_a_steady_clock(case, wall, shift)):
            meant = set(map(case.instant, on_a_steady_clock(case, wall + shift, shift)))
            if case.has_fixed_times:
                meant |= {at + SECOND * each.second for each in skipped}
            times = replaced(times, at, shift, filter(case.has, meant))
    return times


def a_fixed_time_in_a_repeated_hour(case, times):
    """It does not run in the second pass."""
    if case.kind != "cron" or not case.has_fixed_times:
        return times
    return [each for each in times if not each.astimezone(case.zone).fold]


def an_unusual_clock_change(case, times):
    """Other times run in the second pass, where APScheduler can lose its way."""
    for at, shift, wall in case.changes if case.kind == "cron" else ():
        is_usual = shift == -HOUR and not wall.minute
        if shift < timedelta(0) and not is_usual and not case.has_fixed_times:
            meant = (at + (each - wall) for each in on_a_steady_clock(case, wall, -shift))
            times = replaced(times, at, -shift, filter(case.has, meant))
    return times


def on_a_steady_clock(case, first, length):
    """The trigger's times on the wall in [first, first + length), had the clock not changed."""
    arguments = case.arguments
    if case.kind == "cron":
        arguments = {name: value for name, value in arguments.items() if name not in BOUNDS}
    since = first.replace(tzinfo=UTC)
    steady = Case(case.kind, UTC, arguments, (), since, since + length - SECOND)
    return [each.replace(tzinfo=None) for each in fire_times(steady)]


def replaced(times, first, length, others):
    return sorted([*(each for each in times if not first <= each < first + length), *others])


ON_ARGUMENTS = (
    an_interval_without_a_start_date,
    an_end_date_without_a_time,
    an_interval_of_whole_days,
    a_date_in_a_skipped_hour,
)
ON_TIMES = (a_time_in_a_skipped_hour, a_fixed_time_in_a_repeated_hour, an_unusual_clock_change)
RULES = (*ON_ARGUMENTS, *ON_TIMES)


def expected_slots(case):
    """With the rules that changed APScheduler's times."""
    times, used = fire_times(case), []
    for rule in RULES:
        before = times
        if rule in ON_TIMES:
            times = rule(case, times)
        elif (changed := rule(case)) != case:
            case, times = changed, fire_times(changed)
        if times != before:
            used.append(rule)
    return times, used


def cases():
    for zone in ZONES:
        for kind, count in FOR_EACH_ZONE.items():
            chance = random.Random(f"{zone} {kind}")
            yield from (random_case(chance, kind, ZoneInfo(zone)) for _ in range(count))


def test_slots_are_apschedulers_apart_from_the_named_differences():
    seen = Counter()
    for case in cases():
        expected, rules = expected_slots(case)
        assert slots(case) == expected, (case, rules)
        seen.update(rule.__name__ for rule in rules)
        if expected:
            seen.update(["with slots", case.kind, case.zone.key, *BOUNDS.keys() & case.arguments])
            seen["slots"] += len(expected)
            seen["with no rule"] += not rules
            seen["across a change"] += any(expected[0] < c.at <= expected[-1] for c in case.changes)
    assert seen["with no rule"] >= 1000
    assert min(seen[each] for each in ("across a change", "start_date", "end_date")) >= 500
    assert min(seen[each] for each in (*TRIGGERS, *ZONES)) >= 150
    assert [rule.__name__ for rule in RULES if seen[rule.__name__] < 2] == []


def test_the_guide_names_exactly_these_differences():
    guide = (CHECKOUT / "docs/apscheduler.md").read_text()
    section = guide.split("## Deliberate differences")[1].split("\n## ")[0]
    named = re.findall(r"^\| (An? [^|]+) \|", section, re.M)
    count = len(ZONES) * sum(FOR_EACH_ZONE.values())
    assert f"compares {count:,} random schedules" in section
    assert sorted(name.lower().replace(" ", "_") for name in named) == sorted(
        rule.__name__ for rule in RULES
    )
