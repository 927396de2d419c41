from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from scheduler_core.timing.durations import format_duration, parse_duration
from scheduler_core.timing.instants import parse_instant, parse_period

NEW_YORK = ZoneInfo("America/New_York")
NOW = datetime(2027, 3, 14, 16, tzinfo=UTC)  # Noon, on the day that has no 02:30.


@pytest.mark.parametrize(
    "typed", ["90m", "1h30m", " 1 H 30 min ", "1.5h", "1 hour and 30 minutes", timedelta(hours=1.5)]
)
def test_durations_are_read_as_typed(typed):
    assert parse_duration(typed) == timedelta(minutes=90)


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("90", "no unit"),
        (90, "no unit"),
        ("1h30", "not a duration"),
        ("", "not a duration"),
        ("-5m", "not a duration"),
        ("1,5h", "not a duration"),
        ("6M", "minutes or months"),
        ("2 months", "fixed length"),
        ("9" * 400 + "d", "100 years"),
        (timedelta(seconds=-1), "negative"),
    ],
)
def test_an_unclear_duration_is_refused(typed, cause):
    with pytest.raises(ValueError, match=cause):
        parse_duration(typed)


@pytest.mark.parametrize(
    "text", ["0 s", "340 ms", "12 s", "5 min", "1 min 30 s", "5 h 3 min", "2 d 4 h"]
)
def test_a_formatted_duration_reads_back(text):
    assert format_duration(parse_duration(text)) == text


def test_formatting_drops_what_is_too_small_to_matter():
    assert format_duration(timedelta(days=2, minutes=5, seconds=1)) == "2 d"


@pytest.mark.parametrize(
    ("typed", "utc"),
    [
        ("2027-01-05T03:00", "2027-01-05T08:00"),
        (" 2027-1-5  3:00 ", "2027-01-05T08:00"),
        ("2027-01-05 3pm", "2027-01-05T20:00"),
        ("2027-01-05", "2027-01-05T05:00"),
        ("2027-01-05t03:00z", "2027-01-05T03:00"),
        ("2027-01-05 03:00 UTC", "2027-01-05T03:00"),
        ("2027-01-05 03:00:00 +0330", "2027-01-04T23:30"),
        ("2027-01-05T03:00:00.250-01:00", "2027-01-05T04:00:00.250"),
        ("20270105T030000Z", "2027-01-05T03:00"),
        ("03:00", "2027-03-14T07:00"),
        ("12:00", "2027-03-14T16:00"),
        ("12:01", "2027-03-13T17:01"),
        ("02:30", "2027-03-13T07:30"),
        ("Yesterday 03:00", "2027-03-13T08:00"),
        ("tomorrow at noon", "2027-03-15T16:00"),
        ("Today\u00a003:00:15 EDT", "2027-03-14T07:00:15"),
        ("Mon 8 Mar 03:00", "2027-03-08T08:00"),
        ("Wed 30 Dec 2026 22:10 EST", "2026-12-31T03:10"),
        ("30 Dec", "2026-12-30T05:00"),
        ("Thu 30 Dec", "2027-12-30T05:00"),
        ("8 March", "2027-03-08T05:00"),
        ("2026-11-01 01:30 EDT", "2026-11-01T05:30"),
        ("2026-11-01 01:30:00 EST", "2026-11-01T06:30"),
        ("2027-01-05 03:00 UTC+05:30", "2027-01-04T21:30"),
        ("13:00 EST", "2027-03-13T18:00"),
        ("01:00 +1000", "2027-03-14T15:00"),
        ("1 h 5 min ago", "2027-03-14T14:55"),
        ("in 2 d", "2027-03-16T16:00"),
    ],
)
def test_instants_are_read_as_typed(typed, utc):
    assert parse_instant(typed, NEW_YORK, NOW) == datetime.fromisoformat(f"{utc}Z")


@pytest.mark.parametrize(
    ("typed", "hours"), [("2027-03-14", 23), ("20270315", 24), ("yesterday", 24), ("3pm", 1 / 60)]
)
def test_a_day_or_a_minute_is_a_period(typed, hours):
    first, last = parse_period(typed, NEW_YORK, NOW)
    assert last - first == timedelta(hours=hours, microseconds=-1)


@pytest.mark.parametrize(
    ("typed", "cause"),
    [("Tue 8 Mar 03:00", "is a Monday"), ("2027-01-05 03:00 CET", "is on EST then, not CET")],
)
def test_parts_that_disagree_are_named(typed, cause):
    with pytest.raises(ValueError, match=cause):
        parse_instant(typed, NEW_YORK, NOW)


@pytest.mark.parametrize("typed", ["", "soon", "01/02/2027", "2027-02-30", "25:00", "0001-01-01"])
def test_an_unclear_instant_is_refused(typed):
    with pytest.raises(ValueError, match=repr(typed)):
        parse_instant(typed, NEW_YORK, NOW)
