"""Python counts Monday as 0 and cron counts Sunday as 0. Each app here is a real module."""

import runpy
import sys

import pytest

HEAD = """\
import calendar
import calendar as cal
from calendar import FRIDAY, MONDAY
from datetime import time
from dateutil.relativedelta import MO, SU
"""


@pytest.fixture
def weekdays_of(schedule, compiled, tmp_path, monkeypatch):
    """The weekday field, or the error, of the task that an app's source makes of `task`."""
    (tmp_path / "shop_settings.py").write_text(
        "import calendar\nDAY = calendar.MONDAY\nclass Config:\n    DAYS = [calendar.MONDAY]\n"
    )
    monkeypatch.syspath_prepend(tmp_path)

    def run(source):
        (tmp_path / "app.py").write_text(source)
        runpy.run_path(str(tmp_path / "app.py"), {"task": schedule.exec("true").at("08:00")})
        [task] = compiled()
        return task.error or task.timetable.expression.split()[-1]

    yield run
    sys.modules.pop("shop_settings", None)


@pytest.mark.parametrize(
    ("source", "field"),
    [
        ("task.days(calendar.MONDAY)", "1"),
        ("task.days(calendar.SUNDAY)", "0"),
        ("task.days(cal.TUESDAY, FRIDAY)", "2,5"),
        ("task.days(*[MONDAY, FRIDAY])", "1,5"),
        ("task.days({MONDAY}, 'Wed')", "1,3"),
        ("task.weekly_on([calendar.SATURDAY, calendar.SUNDAY], time(8, 0))", "0,6"),
        ("task.weekly_on(time=8, day=calendar.MONDAY)", "1"),
        ("def add():\n    (task\n     .days(\n      calendar.MONDAY))\nadd()", "1"),
        ("def add():\n    from calendar import TUESDAY\n    task.days(TUESDAY)\nadd()", "2"),
        ("".join(f"a{n} = {n}.5\n" for n in range(300)) + "task.days(cal.THURSDAY)", "4"),
        ("task.days(MO, SU)", "0,1"),
        ("task.days(MO.weekday)", "1"),
        ("MON, TUE = range(2)\ntask.days(MON, TUE)", "1,2"),
        # Cron's numbers keep their meaning, even beside calendar's constants.
        ("task.days(0)", "0"),
        ("task.days(1)", "1"),
        ("task.days([0, 3, 7])", "0,3"),
        ("week = calendar.Calendar(MONDAY); task.weekly_on(0, time(8))", "0"),
        ("task.days(calendar.MONDAY + 1)", "1"),
        ("SATURDAY = 6\ntask.days(SATURDAY)", "6"),
        ("task.days(range(1, 6))", "1-5"),
        ("task.days(*range(1, 3), 5)", "1,2,5"),
        ("T = 8\ntask.weekly_on(list(range(1, 6)), T)", "1-5"),
        ("T = 8\ntask.weekly_on(time=T, day=5)", "5"),
        ("def add(t):\n    task.weekly_on(time=time(t.real), day=[1, 3, 5])\nadd(8)", "1,3,5"),
        ("DAYS = '1-5'\ntask.days(DAYS)", "1-5"),
        ("MON, FRI = 1, 5\ntask.days(f'{MON}-{FRI}')", "1-5"),
        ("task.days(calendar.day_name[0])", "1"),
    ],
    ids=lambda value: value[-50:],
)
def test_a_constant_means_the_day_of_its_name(source, field, weekdays_of):
    assert weekdays_of(HEAD + source) == field


@pytest.mark.parametrize(
    "source",
    [
        HEAD + "day = calendar.MONDAY\ntask.days(day)",
        HEAD + "DAY = MONDAY\ndef add():\n    task.weekly_on(DAY, time(8, 0))\nadd()",
        HEAD + "for days in [[calendar.MONDAY]]:\n    task.days(days)",
        HEAD + "getattr(task, 'days')(calendar.MONDAY)",
        HEAD + "DAYS = [MONDAY]\ntask.weekly_on(time=8, day=DAYS[0])",
        HEAD + "DAY = MONDAY\ntask.weekly_on(day=DAY, time=8)",
        HEAD + "DAY = MONDAY\ntask.days('Mon', DAY)",
        HEAD + "DAY = MONDAY\ntask.weekly_on(time=8, day=DAY if task else 0)",
        HEAD + "DAYS = [MONDAY]\ntask.days([DAYS[n] for n in range(1)])",
        HEAD + "class Shop:\n    days = [MONDAY]\ntask.days(Shop.days[0])",
        "import calendar\nname = 'monday'\ntask.weekly_on(getattr(calendar, name.upper()))",
        "import calendar as cal\ntask.days(getattr(cal, 'monday'.upper()))",
        "import calendar\nfound = getattr(calendar, 'monday'.upper())\ntask.days(found)",
        "def f():\n import calendar as c\n (lambda: task.days(vars(c)['monday'.upper()]))()\nf()",
        "from calendar import MONDAY as FIRST\ntask.days(FIRST)",
        "from shop_settings import DAY\ntask.days(DAY)",
        "import shop_settings\ntask.weekly_on(shop_settings.DAY)",
        "from shop_settings import Config\ntask.days(Config.DAYS)",
    ],
    ids=lambda source: source[-50:],
)
def test_a_constant_that_was_passed_on_is_never_sunday(source, weekdays_of):
    # From Python 3.12 the value itself knows its name.
    expected = "1" if sys.version_info >= (3, 12) else 'by name, such as "Monday"'
    assert weekdays_of(source).endswith(expected)


@pytest.mark.parametrize("days", ["MONDAY, 3", "range(MONDAY, FRIDAY)"])
def test_numbers_of_both_kinds_are_refused(days, weekdays_of):
    assert "count Monday as 0" in weekdays_of(f"{HEAD}task.days({days})")


@pytest.mark.parametrize(
    "source",
    [
        HEAD + "task.days(f'{calendar.MONDAY}-{calendar.FRIDAY}')",
        HEAD + "task.days(f'{MONDAY},{FRIDAY}')",
        HEAD + "task.weekly_on(str(cal.FRIDAY))",
        "import calendar\ntask.weekly_on(list(calendar.day_name).index('Friday'))",
        "from calendar import day_abbr\ntask.days(list(day_abbr).index('Fri'))",
    ],
    ids=lambda source: source[-50:],
)
def test_a_number_that_is_made_from_calendar_is_refused(source, weekdays_of):
    assert "count Monday as 0" in weekdays_of(source)


def test_a_variable_holds_crons_number_where_calendars_weekdays_are_not_used(weekdays_of):
    source = "import calendar\ncalendar.isleap(2027)\nfor day in range(2):\n    task.days(day)"
    assert weekdays_of(source) == "0,1"
