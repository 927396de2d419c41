import json
import random
from datetime import UTC, datetime, time
from itertools import islice
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from scheduler_core.timing.timetable import Timetable

CASES = json.loads((Path(__file__).parents[1] / "cases/frequencies.json").read_text())["cases"]


def source(call):
    return f"{call[0]}({', '.join(map(repr, call[1:]))})"


@pytest.mark.parametrize("case", CASES, ids=lambda case: ".".join(map(source, case["chain"])))
def test_frequencies_are_laravels(case, task_of):
    task = task_of(".".join(map(source, case["chain"])))
    assert task.error is None
    expected = Timetable.of(case["expression"], ZoneInfo("UTC"), case.get("every_seconds"))
    assert task.timetable is expected


def test_the_order_of_a_chain_never_changes_its_slots(task_of):
    chance = random.Random(3)
    frequencies = sorted({source(call) for case in CASES for call in case["chain"]})
    others = [
        *("weekdays()", "mondays()", "days(0, 3)", "at('13:00')", "at('00:00')", "on_demand()"),
        *("between('22:00', '14:00')", "unless_between(3, 4)", "timezone('Asia/Tehran')"),
    ]
    valid = 0
    for _ in range(500):
        calls = chance.sample(frequencies, chance.choice([1, 1, 2])) + chance.sample(others, 2)
        group = chance.choice([(), (chance.choice(frequencies + others),)])
        orders = [".".join(chance.sample(calls, len(calls))) for _ in range(4)]
        outcomes = {(t.timetable, bool(t.error)) for t in (task_of(o, *group) for o in orders)}
        assert len(outcomes) == 1, orders
        valid += not outcomes.pop()[1]
    assert valid > 100


@pytest.mark.parametrize(
    ("chain", "expression"),
    [
        ("at('13:00').weekly()", "0 13 * * 0"),
        ("daily().mondays().fridays()", "0 0 * * 1,5"),
        ("weekly_on('Mon').fridays().at('3pm')", "0 15 * * 1,5"),
        ("monthly().daily_at('04:00')", "0 4 1 * *"),
        ("monthly_on(4).at('15:00')", "0 15 4 * *"),
        ("last_day_of_month('23:59')", "59 23 L * *"),
        ("days_of_month(1, 15).hourly()", "0 * 1,15 * *"),
        ("hourly().hourly_at('15, 45')", "15,45 * * * *"),
        ("twice_daily('1:30', '1:30pm')", "30 1,13 * * *"),
        ("yearly_on('June', '01', 'noon')", "0 12 1 6 *"),
        ("cron('0 3 * * *').weekdays()", "0 3 * * 1-5"),
        ("cron('@daily').cron('0 0 * * *')", "0 0 * * *"),
        ("cron('0 0 1 * 1').unless_between(3, 4)", "0 0 1 * 1"),
        ("cron('* 9-17 * * *').every_ten_seconds()", "* 9-17 * * *"),
        ("daily().days('mon-wed', ['Fridays', 7])", "0 0 * * 0,1,2,3,5"),
        ("quarterly().last_day_of_month()", "0 0 L 3-12/3 *"),
        ("quarterly_on('L', '18:00')", "0 18 L 3-12/3 *"),
        ("quarterly().days_of_month(15)", "0 0 15 1-12/3 *"),
        ("last_day_of_month('18:00').yearly()", "0 18 L 12 *"),
        ("yearly_on('Feb', 'L')", "0 0 L 2 *"),
        ("hourly_at(':10')", "10 * * * *"),
        ("twice_monthly('1st', '22nd')", "0 0 1,22 * *"),
        ("hourly().between('9:00', '05:00').between(9, '5am')", "0 * * * *"),
        ("at('12am')", "0 0 * * *"),
        ("hourly().between('22:00', '5:00')", "0 * * * *"),
        ("hourly().between('11:00', '10:00am')", "0 * * * *"),
    ],
)
def test_timing_methods_combine(chain, expression, task_of):
    assert task_of(chain).timetable.expression == expression


@pytest.mark.parametrize(
    "typed", ["3:00", " 03:00:00 ", 3, "3", "3am", "3:00 A.M.", "۳:۰۰", time(3)]
)
def test_a_time_is_read_as_typed(typed, schedule, compiled):
    schedule.exec("true").daily_at(typed)
    assert compiled().find("true").timetable.expression == "0 3 * * *"


@pytest.mark.parametrize("typed", [0, 7, "0", "Sun", "sunday", " SUNDAYS ", [0, 7]])
def test_a_weekday_is_read_as_typed(typed, task_of):
    assert task_of(f"weekly_on({typed!r})").timetable.expression == "0 0 * * 0"


@pytest.mark.parametrize(
    ("group", "chain", "signature"),
    [
        ("daily()", "at('04:00')", "0 4 * * * UTC"),
        ("weekly_on(1, '8:00')", "at('04:00')", "0 4 * * 1 UTC"),
        ("weekly_on(1, '8:00')", "fridays()", "0 8 * * 5 UTC"),
        ("weekly()", "daily_at('04:00')", "0 4 * * * UTC"),
        ("daily_at('03:30')", "hourly()", "0 * * * * UTC"),
        ("at('03:30')", "monthly()", "30 3 1 * * UTC"),
        ("at('03:30')", "hourly()", "0 * * * * UTC"),
        ("every_second()", "at('04:00')", "0 4 * * * UTC"),
        ("cron('0 3 1 * *')", "every_minute()", "* * * * * UTC"),
        ("on_demand()", "daily()", "0 0 * * * UTC"),
        ("weekdays().timezone('Asia/Tehran')", "hourly()", "0 * * * 1-5 Asia/Tehran"),
        ("hourly().between(1, 2)", "between(5, 6)", "0 * * * * UTC, between 05:00 and 06:00"),
    ],
)
def test_a_tasks_own_timing_beats_its_groups(group, chain, signature, task_of):
    assert task_of(chain, group).timetable.signature == signature


def test_on_demand_is_valid_and_never_due(task_of):
    task = task_of("on_demand()", "daily()")
    assert (task.timetable, task.error) == (None, None)


def test_a_window_across_midnight_is_due_at_midnight_and_not_at_noon(task_of):
    timetable = task_of("every_minute().between('23:59', '00:01')").timetable
    slots = islice(timetable.slots_after(datetime(2027, 1, 1, 11, tzinfo=UTC)), 4)
    assert [f"{slot:%d %H:%M}" for slot in slots] == [
        "01 23:59",
        "02 00:00",
        "02 00:01",
        "02 23:59",
    ]


def test_the_apps_zone_is_the_default(schedule, compiled):
    schedule.exec("true").daily()
    for zone in ("Asia/Tehran", "Europe/Paris"):
        task = compiled(zone).find("true")
        assert task.timezone == task.timetable.zone.key == zone
