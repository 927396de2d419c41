import click
import pytest

from scheduler_core.cli.printing import print_table
from scheduler_core.timing.describe import describe
from scheduler_core.timing.timetable import Timetable
from scheduler_core.timing.zones import find_zone


@pytest.mark.parametrize(
    ("name", "cells"), [("plain", 5), ("日本語", 6), ("cafe\u0301", 4), ("🎉", 2), ("é\x07", 1)]
)
def test_columns_line_up_on_a_terminal(capsys, name, cells):
    print_table(["The name", "Next"], [[name, "soon"]])
    assert click.unstyle(capsys.readouterr().out).endswith(f"\n{name}{' ' * (10 - cells)}soon\n")


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        ("1 * * * *", "At 1 minute past the hour"),
        ("0 9-17 * * *", "At 0 minutes past the hour, between 09:00 and 17:59"),
        ("0 1,*/12 * * *", "At 00:00, 01:00 and 12:00"),
        ("0 3 1 * 1", "At 03:00, on day 1 of the month, or on Monday"),
        ("0 3 */2 * 1", "At 03:00, every 2 days, only on Monday"),
        ("0 3 1,L * *", "At 03:00, on day 1 of the month and on the last day of the month"),
        ("0 3 * 1,*/6 *", "At 03:00, only in January and July"),
        ("0 3 * * 1-5/2", "At 03:00, only on Monday, Wednesday, and Friday"),
        ("0 3 * * 0-7", "At 03:00, Sunday through Saturday"),
        (
            "0 3 * * 1#1,5#3",
            "At 03:00, on the first Monday of the month and on the third Friday of the month",
        ),
    ],
)
def test_a_schedule_has_the_same_words_on_every_release_of_cron_descriptor(expression, words):
    assert describe(Timetable.of(expression, find_zone("UTC"), None, ())) == words
