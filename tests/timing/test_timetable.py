from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from scheduler_core.timing.describe import describe
from scheduler_core.timing.times_of_day import Window
from scheduler_core.timing.timetable import Timetable

PARIS = ZoneInfo("Europe/Paris")
NEW_YEAR = datetime(2027, 1, 1, tzinfo=UTC)


@pytest.mark.parametrize(
    ("typed", "clean"),
    [
        (" 0\t3  * * *\n", "0 3 * * *"),
        ("@Daily", "0 0 * * *"),
        ("05 08 * * *", "5 8 * * *"),
        ("0 0 * * 7", "0 0 * * 0"),
        ("0 0 ? JAN,july Mon-Friday", "0 0 * 1,7 1-5"),
        ("0 0 * * sat,sun", "0 0 * * 0,6"),
        ("0 0 * * fri-sun", "0 0 * * 5-7"),
        ("0 9 * * 1–5", "0 9 * * 1-5"),
        ("0 0 ? * 0-4", "0 0 * * 0-4"),
        ("5-5 */1 * * *", "5 * * * *"),
        ("5/15 * * * *", "5-59/15 * * * *"),
        ("0 0 * * L5", "0 0 * * 5L"),
        ("0 0 * * 0/1", "0 0 * * 0-6"),
        ("0 0 * * 1/1", "0 0 * * 1-6"),
        ("0 0 1/15 * *", "0 0 1-31/15 * *"),
        ("0 0 w15 * *", "0 0 15W * *"),
        ("0 0 ? * FRIL", "0 0 * * 5L"),
        ("۳۰ ۳ * * *", "30 3 * * *"),
    ],
)
def test_spellings_of_one_expression_are_one_object(typed, clean):
    timetable = Timetable.of(typed, PARIS)
    assert timetable is Timetable.of(clean, PARIS)
    assert timetable.expression == clean
    assert timetable.next_after(NEW_YEAR) > NEW_YEAR
    assert describe(timetable)


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("", "0 fields"),
        ("* * * *", "4 fields"),
        ("0 0 3 * * *", "every_ten_seconds"),
        ("*/90 * * * *", "over 60"),
        ("*/0 * * * *", "from 1 up"),
        ("60 * * * *", "not a minute"),
        ("0 24 * * *", "not an hour"),
        ("0 0 0 * *", "not a day of the month"),
        ("0 0 * * 8", "not a weekday"),
        ("0 0 * * 1#6", "not a weekday"),
        ("1,,2 * * * *", "not a minute"),
        ("H * * * *", "by chance"),
        ("R(0-9) * * * *", "by chance"),
        ("0 0 31 2 *", "never comes"),
        ("0 0 30 2 */2", "never comes"),
        ("0 0 13 * 5#2", "crons disagree"),
        ("0 0 15W * 1", "crons disagree"),
        ("0 0 * * 1,5L", "two tasks"),
        ("0 0 30W 2 *", "never comes"),
        ("0 0 * * sat/2", "sat#1,sat#3"),
        ("0 0 * * 1/2", "write mon,wed,fri for the days that it stands for"),
        ("0 0 * * 0/3", "write sun,wed,sat for"),
        ("0 0 * * 7/2", "write sun for"),
        ("0 0 * * 1-1/2", "write mon for"),
        ("0 0 * * sat/14", "write sat for .* sat#1,sat#3"),
        ("0 0 * * 5-5/2", "cannot skip weeks"),
        ("0 0 * * */14", "cannot skip weeks"),
        ("0 0 */30 * *", "not every 30 days"),
        ("0 0 1/20 * *", "not every 20 days.* 1,21$"),
        ("0 0 1-31/20 * *", "not every 20 days.* 1,21$"),
        ("0 0 5/21 * *", "not every 21 days.* 5,26$"),
        ("30/45 * * * *", "write 30 alone"),
        ("0 9-17/12 * * *", "write 9 alone"),
        ("0 0 ? * 2", "write MON or TUE"),
        ("0 0 ? * 1-5", "write SUN-THU or MON-FRI$"),
        ("0 0 ? * 02,04,sat", "write MON,WED,SAT or TUE,THU,SAT$"),
        ("0 0 ? * 2-6/2", "write MON-FRI/2 or TUE-SAT/2$"),
        ("0 0 ? * 6L", "write FRIL or SATL$"),
        ("0 0 ? * L6", "write FRIL or SATL$"),
        ("0 0 ? * 6#3", "write FRI#3 or SAT#3$"),
        ("CRON_TZ=Asia/Tokyo 0 6 * * *", r'cron\("0 6 . . ."\).timezone\("Asia/Tokyo"\)'),
        ("TZ=UTC @daily", r'cron\("@daily"\).timezone\("UTC"\)'),
        ("0 3 * * * Europe/Paris", "a zone goes in timezone"),
        ("0 3 * * * backup.sh", "a command goes in exec"),
        ("@daily cd /srv && backup.sh", "a command goes in exec"),
        ("0 3 * * * # nightly", "a comment goes in description"),
        ("0 0 12 * * ?", r'seconds, that is "0 12 \* \* \*"'),
        ("cron(0 12 ? * MON *)", r'the year, that is "0 12 \* \* MON"'),
        ("0 15 10 ? * 6L 2027", "count Sunday as 1"),
        ("0 0 1, 15 * *", "a blank ends a field"),
        ("@every 5m", "every_five_minutes"),
        ("'0 0 * * *'", "drop the quotes"),
        ("@reboot", "not a time on the clock"),
    ],
)
def test_an_expression_that_cannot_be_honoured_is_refused(expression, cause):
    with pytest.raises(ValueError, match=cause):
        Timetable.of(expression, PARIS)


def test_signatures_differ_with_every_part():
    parts = [
        ("* * * * *", PARIS),
        ("0-59 0-23 * * *", PARIS),
        ("* * * * *", ZoneInfo("UTC")),
        ("* * * * *", PARIS, 5),
        ("* * * * *", PARIS, None, (Window(0, 60),)),
        ("* * * * *", PARIS, None, (Window(0, 60, inside=False),)),
    ]
    assert len({Timetable.of(*part).signature for part in parts}) == len(parts)


def test_a_timetable_cannot_be_changed():
    timetable = Timetable.of("@daily", PARIS)
    with pytest.raises(AttributeError):
        timetable.zone = UTC


def test_ten_years_of_seconds_are_counted_without_listing_them():
    every_second = Timetable.of("* * * * *", PARIS, 1)
    assert every_second.span(NEW_YEAR, NEW_YEAR + timedelta(days=3653)).count == 3653 * 86400


def test_a_rare_date_is_found_in_both_directions():
    leap_sunday = Timetable.of("0 12 29 2 */7", PARIS)
    assert leap_sunday.next_after(NEW_YEAR) == datetime(2032, 2, 29, 11, tzinfo=UTC)
    assert leap_sunday.latest_through(NEW_YEAR) == datetime(2004, 2, 29, 11, tzinfo=UTC)


def test_an_hour_that_is_skipped_every_year_has_no_slot():
    timetable = Timetable.of("*/20 2 25-31 3 */7", PARIS)
    assert timetable.next_after(NEW_YEAR) is None
    assert list(timetable.slots_after(NEW_YEAR)) == []


def test_a_naive_instant_is_refused():
    with pytest.raises(ValueError, match="no timezone"):
        Timetable.of("@daily", PARIS).next_after(datetime(2027, 1, 1))


@pytest.mark.parametrize(
    ("expression", "seconds", "windows", "words"),
    [
        ("30 15 * * *", None, (), "At 15:30"),
        ("* * * * *", 1, (), "Every second"),
        ("* * * * 1-5", 10, (), "Every 10 seconds, Monday through Friday"),
        ("0 3 * * *", 30, (), "Every 30 seconds for a minute, at 03:00"),
        (
            "*/5 * * * *",
            None,
            (Window(720, 780, inside=False), Window(480, 1080)),
            "Every 5 minutes, between 08:00 and 18:00, not between 12:00 and 13:00",
        ),
    ],
)
def test_words_include_seconds_and_windows(expression, seconds, windows, words):
    assert describe(Timetable.of(expression, PARIS, seconds, windows)) == words
