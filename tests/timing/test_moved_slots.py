import pytest

from scheduler_core.timing.moved_slots import moved_slots
from scheduler_core.timing.timetable import Timetable
from scheduler_core.timing.zones import find_zone
from tests.support.project import instant


def timetable(text):
    expression, _, zone = text.partition(" in ")
    return Timetable.of(expression, find_zone(zone or "UTC"))


@pytest.mark.parametrize(
    ("old", "new", "at", "lost"),
    [
        ("0 10 * * *", "0 9 * * *", "09:30", ["09:00"]),
        ("0 10 * * *", "0 9 * * *", "10:00", ["09:00"]),
        ("0 10 * * *", "0 9 * * *", "10:01", []),
        ("0 10 * * *", "0 9 * * *", "09:00", []),
        ("0 9 * * *", "15 9 * * *", "09:30", []),
        ("0 23 * * *", "0 1 * * *", "09:30", ["01:00"]),
        ("0 1 * * *", "0 23 * * *", "00:30", []),
        ("0 1,13 * * *", "0 1,11 * * *", "12:00", ["11:00"]),
        ("0 13,14 * * *", "0 1,2 * * *", "12:00", ["01:00", "02:00"]),
        ("45 * * * *", "15 * * * *", "09:30", ["09:15"]),
        ("0 * * * *", "0 0 * * *", "09:30", []),
        ("0 10 * * *", "0 * * * *", "09:30", []),
        ("* * * * *", "*/2 * * * *", "09:31", []),
        ("0 10 * * 1-5", "0 9 * * 1-5", "09:30", ["09:00"]),
        ("0 0 * * 5", "0 0 * * 1", "2027-03-03 12:00", ["00:00"]),
        ("0 0 * * 1", "0 0 * * 5", "2027-04-17 12:00", []),
        ("0 0 25 * *", "0 0 1 * *", "2027-03-10 12:00", ["00:00"]),
        ("0 0 1 12 *", "0 0 1 3 *", "2027-06-10 12:00", ["00:00"]),
        ("0 10 * * *", "0 10 * * * in Europe/Berlin", "09:30", ["09:00"]),
        ("0 10 * * * in America/New_York", "0 10 * * * in Asia/Tokyo", "09:30", ["01:00"]),
        ("0 10 * * * in Asia/Tokyo", "0 10 * * * in America/New_York", "16:00", []),
    ],
)
def test_a_change_loses_the_runs_that_its_period_no_longer_gets(old, new, at, lost):
    moved = moved_slots(timetable(old), instant(at), timetable(new), instant(at))
    assert (moved.slots if moved else []) == [instant(slot) for slot in lost]
