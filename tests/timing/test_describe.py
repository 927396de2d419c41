"""Timetables in words, which must not depend on the release of cron-descriptor."""

import random
import re
from zoneinfo import ZoneInfo

import pytest

from scheduler_core.timing.describe import briefly, describe
from scheduler_core.timing.fields import DAY, FIELDS, WEEKDAY
from scheduler_core.timing.timetable import Timetable

UTC = ZoneInfo("UTC")


@pytest.mark.parametrize(
    ("day", "words"),
    [
        ("L", "on the last day of the month"),
        ("LW", "on the last weekday of the month"),
        ("L-1", "1 day before the last day of the month"),
        ("1,L-3", "on day 1 of the month and 3 days before the last day of the month"),
        ("L-2,L-1", "2 days and 1 day before the last day of the month"),
        ("L,L-1", "1 day before the last day of the month and on the last day of the month"),
        (
            "*/10,L-2",
            "on day 1, 11, 21, and 31 of the month and 2 days before the last day of the month",
        ),
    ],
)
def test_days_that_count_from_the_end(day, words):
    assert describe(Timetable.of(f"0 0 {day} * *", UTC)) == f"At 00:00, {words}"


def test_the_fourth_weekday_is_spelt_rightly():
    assert "the fourth Thursday" in describe(Timetable.of("0 0 * * 4#4", UTC))


def any_field(chance, position):
    field = FIELDS[position]
    forms = ["{a}", "{a}", "{a}-{b}", "{a}-{b}/{n}", "{a}/{n}", "*/{n}", "*"]
    forms += {DAY: ["L", "L-{n}", "LW", "{a}W"], WEEKDAY: ["{a}L", "{a}#{n}"]}.get(position, [])
    items = [
        form.format(
            a=chance.randint(field.low, field.high),
            b=chance.randint(field.low, field.high),
            n=chance.randint(1, chance.choice([3, field.size])),
        )
        for form in chance.choices(forms, k=chance.choice([0, 1, 1, 2, 3]))
    ]
    return ",".join(items) or "*"


def test_every_expression_that_is_accepted_has_words():
    chance = random.Random(1)
    accepted = 0
    for _ in range(3000):
        expression = " ".join(any_field(chance, position) for position in range(5))
        try:
            timetable = Timetable.of(expression, UTC, chance.choice([None, None, 10]))
        except ValueError:
            continue
        accepted += 1
        words = describe(timetable)
        for text in (words, briefly(words)):
            assert re.fullmatch(r"[A-Z][\w :,–]+\w", text), expression
            assert not re.search(r"\bL\b|\dL|None|\b1 days|, ,|  |(?i:error)", text), expression
    assert accepted > 500
