"""The days and values of an expression, which must not depend on the release of croniter."""

from datetime import UTC, datetime
from itertools import islice, product
from zoneinfo import ZoneInfo

import pytest
from cronsim import CronSim

from scheduler_core.timing.fields import (
    DAY,
    HOUR,
    MINUTE,
    MONTH,
    WEEKDAY,
    field_values,
    normalize_field,
)
from scheduler_core.timing.timetable import Timetable

EVE = datetime(2026, 12, 31, 12, tzinfo=UTC)


def slots(expression, count):
    return list(islice(Timetable.of(expression, ZoneInfo("UTC")).slots_after(EVE), count))


def test_days_are_cronsims():
    dates = ["*", "1", "29", "L", "1,L", "*/2", "*/10", "1-7", "1-31", "28-31", "2-30/7"]
    months = ["*", "2", "2,3", "*/3"]
    weekdays = ["*", "0", "1-5", "*/2", "0-6", "1-7", "5-7", "1-7/2"]
    counted = ["5L", "0L", "1#1", "5#5", "0#2,3#4", "1L,2#1"]
    for fields in [*product(dates, months, weekdays), *product("*", months, counted)]:
        expression = " ".join(["0 0", *fields])
        found = slots(expression, 12)
        assert found and found == list(islice(CronSim(expression, EVE), 12)), expression


@pytest.mark.parametrize(
    ("dates", "days"),
    [
        # A month without the day has no slot. 31 January, 31 July and 31 October are at weekends.
        ("31W *", "2027-01-29 2027-03-31 2027-05-31 2027-07-30 2027-08-31 2027-10-29"),
        ("30W 1-5", "2027-01-29 2027-03-30 2027-04-30 2027-05-31"),
        ("29W 2", "2028-02-29 2032-02-27 2036-02-29"),
        ("28W 2", "2027-02-26 2028-02-28"),
        # It never leaves its month: 1 May is a Saturday, and 1 August a Sunday.
        ("1W 4,5,8", "2027-04-01 2027-05-03 2027-08-02"),
        ("LW 1,2,5", "2027-01-29 2027-02-26 2027-05-31"),
        ("15W 5,8", "2027-05-14 2027-08-16"),
    ],
)
def test_the_nearest_working_day(dates, days):
    found = slots(f"0 0 {dates} *", len(days.split()))
    assert [str(slot.date()) for slot in found] == days.split()


def test_days_are_counted_back_from_the_last():
    found = slots("0 0 L-3 1,2 *", 4)
    assert [f"{slot:%m-%d}" for slot in found] == ["01-28", "02-25", "01-28", "02-26"]


@pytest.mark.parametrize(
    ("position", "text", "values"),
    [
        (MINUTE, "50-10/7", (4, 50, 57)),
        (HOUR, "22-2", (0, 1, 2, 22, 23)),
        (HOUR, "21-4/3,12", (0, 3, 12, 21)),
        (DAY, "30-2", (1, 2, 30, 31)),
        (MONTH, "nov-feb", (1, 2, 11, 12)),
        (WEEKDAY, "fri-mon", (0, 1, 5, 6)),
        (WEEKDAY, "fri-tue/2", (0, 2, 5)),
        (WEEKDAY, "sat-sun", (0, 6)),
        (WEEKDAY, "0-7", (0, 1, 2, 3, 4, 5, 6)),
    ],
)
def test_a_range_may_go_round(position, text, values):
    assert field_values(position, normalize_field(position, text)) == values
