"""Intervals, dates, startup, spread and holidays, as chains write them."""

import json
from collections import deque
from datetime import UTC, date, datetime, time, timedelta
from itertools import islice, permutations
from zoneinfo import ZoneInfo

import holidays
import pytest
from werkzeug.datastructures import ImmutableDict

from scheduler_core.definition.adjustments import Adjustments
from scheduler_core.definition.describe import describe_times
from scheduler_core.definition.schedule import Schedule
from scheduler_core.store.stored_timetables import definition_of, timetable_from

# A Monday. Madrid's clock jumps from 02:00 to 03:00 on the 28th.
MARCH = datetime(2027, 3, 1, tzinfo=UTC)
NAMES = {"date": date, "datetime": datetime, "time": time, "timedelta": timedelta}
NAMES |= {
    "holidays": holidays,
    "ZoneInfo": ZoneInfo,
    "deque": deque,
    "ImmutableDict": ImmutableDict,
}


def tasks_of(*lines, seed="a", groups=()):
    schedule = Schedule()
    for group in groups:
        eval(f"schedule.group().{group}", {**NAMES, "schedule": schedule}).__enter__()
    for number, line in enumerate(lines):
        named = line if "name(" in line else f"name('t{number}').{line}"
        eval(f"schedule.exec('true').{named}", {**NAMES, "schedule": schedule})
    compiled = schedule.compile(timezone="UTC", check_command=lambda _: None, now=MARCH)
    return list(compiled.adjusted(Adjustments(seed)))


def slots(task, count=3, after=MARCH):
    assert task.error is None
    found = islice(task.slots_after(after - timedelta(seconds=1)), count)
    local = (slot.astimezone(ZoneInfo(task.timezone)) for slot in found)
    return ", ".join(f"{slot:%m-%d %H:%M:%S}".removesuffix(":00") for slot in local)


MADRID = 'timezone("Europe/Madrid")'
SLOTS = [
    ('every("90m")', "03-01 00:00, 03-01 01:30, 03-01 03:00", "Every 90 minutes"),
    ('every("45s")', "03-01 00:00, 03-01 00:00:45, 03-01 00:01:30", "Every 45 seconds"),
    (
        f'every("24h")|starting("2027-03-27 09:00")|{MADRID}',
        "03-27 09:00, 03-28 10:00, 03-29 10:00",
        "Every 24 hours, from 2027-03-27 09:00",
    ),
    (
        f'every("2 days")|starting("2027-03-27 09:00")|{MADRID}',
        "03-27 09:00, 03-29 09:00, 03-31 09:00",
        "Every 2 days, at 09:00, from 2027-03-27 09:00",
    ),
    (
        f'every("3 days")|at("02:30")|starting("2027-03-25")|{MADRID}',
        "03-25 02:30, 03-28 03:00, 03-31 02:30",
        "Every 3 days, at 02:30, from 2027-03-25",
    ),
    (
        'every("2 weeks")|mondays()|at("9am")|starting("2027-03-03")',
        "03-08 09:00, 03-22 09:00, 04-05 09:00",
        "Every 2 weeks, at 09:00, on Monday, from 2027-03-03",
    ),
    (
        'every("2 weeks")',
        "03-14 00:00, 03-28 00:00, 04-11 00:00",
        "Every 2 weeks, at 00:00, on Sunday",
    ),
    (
        'every("1 month")|starting("2027-01-31")',
        "03-31 00:00, 05-31 00:00, 07-31 00:00",
        "At 00:00, on day 31 of the month, from 2027-01-31",
    ),
    (
        'every("2 months")|last_day_of_month("18:00")|starting("2027-04-01")',
        "04-30 18:00, 06-30 18:00, 08-31 18:00",
        "Every 2 months, at 18:00, on the last day of the month, from 2027-04-01",
    ),
    (
        'every("7h")|weekends()|between("08:00", "18:00")',
        "03-06 08:00, 03-06 15:00, 03-07 12:00",
        "Every 7 hours, only on Sunday and Saturday, between 08:00 and 18:00",
    ),
    (
        'daily_at("23:59")|starting("2027-03-02")|ending("2027-03-03")',
        "03-02 23:59, 03-03 23:59",
        "At 23:59, from 2027-03-02, through 2027-03-03",
    ),
    (
        'hourly()|starting("2027-03-02 10:00")|ending("2027-03-02 11:00")',
        "03-02 10:00, 03-02 11:00",
        "Every hour, from 2027-03-02 10:00, through 2027-03-02 11:00",
    ),
    (f'once_at("2027-03-28 02:30")|{MADRID}', "03-28 03:00", "Once, at 2027-03-28 03:00"),
    ('once_at("2027-03-05")|at("9:15")|weekdays()', "03-05 09:15", "Once, at 2027-03-05 09:15"),
    ('once_at("2127-03-05 09:15:30")', "03-05 09:15:30", "Once, at 2127-03-05 09:15:30"),
    (
        'daily()|except_dates(["2027-03-02"])|except_dates(date(2027, 3, 3))',
        "03-01 00:00, 03-04 00:00, 03-05 00:00",
        "At 00:00, except on 2027-03-02 and 2027-03-03",
    ),
    (
        'weekdays()|at("0:30")|except_dates(holidays.DE())|starting("2027-03-25")|' + MADRID,
        "03-25 00:30, 03-30 00:30, 03-31 00:30",
        "At 00:30, Monday through Friday, except on DE holidays, from 2027-03-25",
    ),
    (
        'cron("0 9 LW * *")|except_dates("2027-04-30")',
        "03-31 09:00, 05-31 09:00, 06-30 09:00",
        "At 09:00, on the last weekday of the month, except on 2027-04-30",
    ),
]


@pytest.mark.parametrize("calls, expected, words", SLOTS)
def test_the_slots_and_words_are_the_same_in_any_order(calls, expected, words):
    for order in permutations(calls.split("|")):
        [task] = tasks_of(".".join(order))
        assert (slots(task), describe_times(task)) == (expected, words), order


@pytest.mark.parametrize("calls", [calls for calls, *_ in SLOTS] + ['hourly()|spread("30m")'])
def test_a_stored_timetable_has_the_same_slots(calls):
    [task] = tasks_of(calls.replace("|", "."))
    stored = json.loads(json.dumps(definition_of(task.timetable)))
    assert slots(task._replace(timetable=timetable_from(stored, task.calendars)), 300) == slots(
        task, 300
    )


@pytest.mark.parametrize(
    "clean, typed",
    [
        ('every("90m")', ['every("1h30m")', 'every(" 1.5 Hours ")', "every(timedelta(hours=1.5))"]),
        ('every("2 weeks")', ['every("14d")', 'every("2w")', "every(timedelta(weeks=2))"]),
        ('every("2 years")', ['every("24 months")', 'every("1 year and 12 months")']),
        ("daily()", ['every("1 day")', 'every("day")', "daily().except_dates([]).spread(0)"]),
        ("weekly()", ['every("1 week")']),
        (
            'hourly().starting("2027-03-01")',
            [
                "hourly().starting(date(2027, 3, 1))",
                'hourly().starting("1 March 2027")',
                'hourly().starting(" 2027/3/1 ")',
                'hourly().starting("2027-03-01T01:00+01:00")',
                'hourly().starting(datetime(2027, 3, 1, 9, tzinfo=ZoneInfo("Asia/Tokyo")))',
            ],
        ),
        (
            'hourly().ending("2027-03-01")',
            ["hourly().ending(datetime.combine(date(2027, 3, 1), time.max))"],
        ),
        (
            'daily().except_dates(["2027-12-24", "2027-12-31"])',
            [
                'daily().except_dates("2027-12-31", "2027-12-24")',
                'daily().except_dates("\\ufeff2027-12-24\\r\\n2027-12-31 00:00:00\\r\\n")',
                'daily().except_dates({"2027-12-24": "Eve", datetime(2027, 12, 31, 9): "End"})',
                'daily().except_dates(deque(["2027-12-24"]), {1: "2027-12-31"}.values())',
                'daily().except_dates(ImmutableDict({"2027-12-24": 1, "2027-12-31": 2}))',
                "daily().except_dates(date(2027, 12, day) for day in (24, 31, 24))",
            ],
        ),
    ],
)
def test_a_value_as_people_write_it_is_the_same_timetable(clean, typed):
    first, *others = tasks_of(clean, *typed)
    assert first.timetable
    assert [task.error or task.timetable for task in others] == [first.timetable] * len(others)


@pytest.mark.parametrize(
    "chain, cause",
    [
        ('every("90m").hourly()', "every() and hourly() are two different frequencies"),
        ('every("90m").every("2h")', "every() is given two different values"),
        ('every("48h").at("03:00")', "give the first time to starting(), or count in days"),
        ('every("2 months").mondays()', "every() counts months and mondays() sets a weekday"),
        ('every("3 days").days_of_month(5)', "every() counts days and days_of_month() sets"),
        ('every("24h").between("08:00", "09:00")', "between() and every() leave it no slot"),
        ('every("3 days").starting("2027-03-01 09:00:30")', "drop the seconds from starting()"),
        ('every("1 month 3 days")', "must be whole months alone"),
        ("every(90)", "every(): '90' has no unit"),
        ('every("2M")', "may be minutes or months"),
        ('every("0m")', "more than zero"),
        ('every("500ms")', "not a whole number of seconds"),
        ('every("11 years")', "ten years at most"),
        ('starting("2027-03-01")', "it has no frequency"),
        ('daily().starting("2027-03-02").ending("2027-03-01")', "ending() is before starting()"),
        ('daily().starting("2027-03-02").starting("2027-03-01")', "two different values"),
        ('weekly().starting("2027-03-02").ending("2027-03-04")', "starting() and weekly() leave"),
        ('daily().starting("tomorrow")', "starting(): 'tomorrow' is not a full date"),
        ('daily().ending("03/04/2027")', "ending(): '03/04/2027' is not a full date"),
        ('daily().ending("2027-02-30")', "ending(): '2027-02-30' is not a date"),
        ("daily().ending(1800000000)", "not int"),
        ("once_at(datetime(2027, 3, 1, 9, 0, 0, 4711))", "as datetime.now() does"),
        ('once_at("09:00")', "not a full date"),
        ('once_at("2027-03-05 09:00").daily()', "two different frequencies"),
        ('once_at("2027-03-05 09:00").at("10:00")', "at() and once_at() disagree"),
        ('once_at("2027-03-05").once_at("2027-03-06")', "once_at() is given two different"),
        ('once_at("2027-03-05").twice_daily()', "once_at() has one slot and twice_daily()"),
        ('once_at("2027-03-06").weekdays()', "once_at() and weekdays() leave it no slot"),
        ('once_at("2027-03-05").ending("2027-03-04")', "outside starting() and ending()"),
        ('once_at("2027-12-25").except_dates(holidays.US())', "except_dates() and once_at()"),
        ("at_startup().hourly()", "at_startup() and hourly() are two different frequencies"),
        ('at_startup().at("03:00")', "at() and at_startup() disagree"),
        ('at_startup().spread("5m")', "at_startup() has no times for spread()"),
        ("at_startup().on_one_server()", "drop on_one_server()"),
        ('on_demand().ending("2027-03-05")', "on_demand() has no times for ending()"),
        ("daily().spread(30)", "spread(): '30' has no unit"),
        ('daily().spread("1m").spread("2m")', "two different values"),
        ("daily().except_dates(holidays.US)", "call that, as in holidays.US()"),
        ('daily().except_dates(["25/12/2027"])', "'25/12/2027' is not a full date"),
        ('daily().except_dates("2027-03-02/05")', "'2027-03-02/05' is not a date"),
        ("daily().except_dates(None)", "not NoneType"),
        ('cron("@reboot")', "use at_startup()"),
        ('daily().renamed_from("t0")', "renamed_from(): that is its own name"),
    ],
)
def test_what_has_no_sensible_meaning_is_refused_by_name(chain, cause):
    [task] = tasks_of(chain)
    assert cause in task.error


@pytest.mark.parametrize(
    "group, chain, alone",
    [
        ('every("90m")', 'at("03:00")', 'daily_at("03:00")'),
        ('every("3 days")', 'at("03:00")', 'every("3 days").at("03:00")'),
        ('every("3 days")', "hourly()", "hourly()"),
        ('daily().at("03:00")', 'every("90m")', 'every("90m")'),
        ('at("03:00").mondays()', 'every("2w")', 'every("2w").mondays().at("03:00")'),
        ('at("03:00")', 'once_at("2027-03-05")', 'once_at("2027-03-05 03:00")'),
        ('at("03:00")', 'once_at("2027-03-05 09:00")', 'once_at("2027-03-05 09:00")'),
        ('starting("2027-03-05 00:10")', 'every("7h")', 'every("7h").starting("2027-03-05 00:10")'),
        ('ending("2027-03-05")', 'daily().ending("2027-04-01")', 'daily().ending("2027-04-01")'),
        ('spread("1h")', "daily().spread(0)", "daily()"),
        (
            'except_dates("2027-03-02")',
            'daily().except_dates("2027-03-03")',
            'daily().except_dates("2027-03-02", "2027-03-03")',
        ),
        ('spread("1h").ending("2027-03-05")', "on_demand()", "on_demand()"),
        ('spread("1h").on_one_server().daily()', "at_startup()", "at_startup()"),
    ],
)
def test_groups(group, chain, alone):
    [grouped], [expected] = tasks_of(chain, groups=[group]), tasks_of(alone)
    assert grouped.error is expected.error is None
    assert (grouped.timetable, grouped.startup) == (expected.timetable, expected.startup)


def test_a_spread_is_one_offset_below_its_limit_by_name_and_installation():
    def offsets(seed, limit="30m"):
        tasks = tasks_of(*[f'daily_at("03:00").spread("{limit}")'] * 200, seed=seed)
        days = [list(islice(task.slots_after(MARCH), 2)) for task in tasks]
        assert all(second - first == timedelta(days=1) for first, second in days)
        return [(first - MARCH).seconds - 3 * 3600 for first, _ in days]

    assert offsets("a") == offsets("a")
    assert set(offsets("a")) == set(range(0, 1800, 60))
    assert sum(a == b for a, b in zip(offsets("a"), offsets("b"), strict=True)) < 20
    assert set(offsets("a", "20s")) == set(range(20))


def test_what_belongs_together_is_spread_together():
    lane = 'daily().spread("6h").in_sequence("night")'
    first, second, upstream, follower, renamed = tasks_of(
        lane,
        lane,
        'name("up").daily().spread("6h")',
        'depends_on("up")',
        'daily().spread("6h").renamed_from("old")',
    )
    [old] = tasks_of('name("old").daily().spread("6h")')
    assert len({slots(task) for task in (first, upstream, renamed)}) == 3
    assert [slots(t) for t in (second, follower, renamed)] == [*map(slots, (first, upstream, old))]


def test_the_tasks_of_a_lane_need_one_spread():
    lane = 'daily().in_sequence("night")'
    first, second = tasks_of(f'{lane}.spread("1h")', f'{lane}.spread("2h")')
    assert first.error is None and "needs the same spread() as 't0'" in second.error
    first, second = tasks_of(f'{lane}.spread("1h")', lane)
    assert second.error is None and "needs the same spread() as 't1'" in first.error


def test_a_dependent_only_leaves_slots_out():
    _, later, longer = tasks_of(
        'name("up").every("7h").starting("2027-03-01 01:00").ending("2027-03-02 05:00")',
        'depends_on("up").starting("2027-03-01 16:00")',
        'depends_on("up").ending("2028-01-01")',
    )
    assert slots(later) == "03-01 22:00, 03-02 05:00"
    assert slots(longer, 9).endswith("03-01 22:00, 03-02 05:00")


def test_calendars_with_one_name_stay_apart_and_one_that_raises_fails_alone():
    class Days:
        def __init__(self, test):
            self._test = test

        def __contains__(self, day):
            return self._test(day)

    schedule = Schedule()
    tests = {"odd": lambda d: d.day % 2, "even": lambda d: not d.day % 2, "broken": lambda d: 1 / 0}
    for name, test in tests.items():
        schedule.exec("true").name(name).daily().except_dates(Days(test))
    odd, even, broken = schedule.compile(timezone="UTC", check_command=lambda _: None)
    assert (slots(odd, 1), slots(even, 1)) == ("03-02 00:00", "03-01 00:00")
    assert "except_dates(): asking Days for a date raised ZeroDivisionError" in broken.error


def test_an_old_name_must_be_free_and_has_one_taker():
    _, kept, first, second = tasks_of(
        'name("a").daily()', *(f'daily().renamed_from("{old}")' for old in "abb")
    )
    assert "a task is still named 'a'" in kept.error
    assert "'t3' is renamed from 'b' too" in first.error
    assert "'t2' is renamed from 'b' too" in second.error
    assert kept.old_names == first.old_names == second.old_names == ()
