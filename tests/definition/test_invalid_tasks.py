import inspect

import pytest

from scheduler_core.definition.builders import TaskBuilder


@pytest.mark.parametrize(
    ("chain", "cause"),
    [
        ("weekends()", "no frequency"),
        ("daily_at('25:00')", "'25:00' is not a time of day"),
        ("daily_at('13pm')", "not a time of day"),
        ("daily_at(3.3)", "not a time of day"),
        ("daily_at(None)", "not a time of day"),
        ("daily_at()", "missing 1 required"),
        ("at('03:00:30')", 'write "03:00"'),
        ("cron('*/90 * * * *')", "cron('*/90 * * * *'): the step"),
        ("cron('0 0 3 * * *')", "6 fields"),
        ("daily().timezone('Europe/Pariss')", "did you mean 'Europe/Paris'"),
        ("daily().timezone('UTC').timezone('Asia/Tehran')", "two different values"),
        ("yearly_on(2, 31)", "never comes"),
        ("monthly_on(32)", "not a day of the month"),
        ("monthly().mondays()", "a day of the month and mondays() a weekday"),
        ("daily().hourly()", "two different frequencies"),
        ("daily().on_demand()", "two different frequencies"),
        ("at(3).at(4)", "disagree on the hour"),
        ("hourly().at(4)", "disagree on the hour"),
        ("hourly().at(':10')", "hourly_at(10)"),
        ("hourly().at('00:25')", "hourly_at(25)"),
        ("hourly().at(30)", "hourly_at(30)"),
        ("every_two_hours().at(5)", "every_two_hours(5)"),
        ("hourly_at('10:30')", "daily_at()"),
        ("at('9:00 UTC')", "timezone()"),
        ("at(['9:00', '17:00'])", "twice_daily()"),
        ("weekly_on('Mon', 'Thu')", "in one list"),
        ("weekly_on('sat/2')", "cannot skip weeks"),
        ("weekly_on(True)", "not a weekday"),
        ("weekly_on({'mon': True, 'tue': False})", "give a list"),
        ("daily().days(15)", "days_of_month()"),
        ("monthly_on(-1)", "last_day_of_month()"),
        ("twice_monthly(15, 'last')", "L in a list"),
        ("days_of_month(-2)", "L-1"),
        ("monthly_on('Monday')", "mon#1"),
        ("quarterly_on(31)", "leave out April"),
        ("quarterly().days_of_month(15, 31)", 'cron("0 0 15,L 1-12/3 *")'),
        ("quarterly_on([1, 31])", "leave out April"),
        ("quarterly_on([1, 'L'])", "two tasks"),
        ("twice_daily(6, 6)", "both times are the same"),
        ("twice_monthly(1, '01')", "both days are the same"),
        ("hourly().between(9, 5)", '"17:00" or "05:00"'),
        ("hourly().between('09:00', '5:00')", '"17:00" or "05:00"'),
        ("hourly().unless_between('9am', 5)", '"17:00" or "05:00"'),
        ("hourly().between('11:00', '10:00')", '"22:00" or "10:00am"'),
        ("daily().timezone('EST')", "America/New_York"),
        ("twice_daily('1:15', '13:45')", "two tasks"),
        ("daily().days([])", "at least one weekday"),
        ("daily().between('08:00', '18:00')", "none of its times is between 08:00 and 18:00"),
        ("hourly().between(1, 2).between(4, 5)", "unless_between()"),
    ],
)
def test_invalid_timing_leaves_no_timetable(chain, cause, task_of):
    task = task_of(chain)
    assert cause in task.error
    assert task.timetable is None


@pytest.mark.parametrize(
    ("chain", "cause"),
    [
        ("timeout(60)", "no unit"),
        ("timeout('0s')", "more than zero"),
        ("timeout('1h').timeout('2h')", "two different values"),
        ("retry(-1)", "0 or more"),
        ("retry(2, 30)", "no unit"),
        ("without_overlapping(0)", "more than zero"),
        ("on_one_server().on_every_server()", "contradict"),
        ("on_every_server().on_one_server()", "contradict"),
        ("on_queue('mail')", "is for job()"),
        ("when('false')", "True, False or a function"),
        ("after(None)", "without calling it"),
        ("environments()", "missing"),
        ("email_output_to('ops')", "ops@example.com"),
        ("ping_before_if(print, 'https://example.com')", "not a function"),
        ("send_output_to('a').append_output_to('a')", "keep one"),
        ("cwd('')", "empty"),
        ("name(' ')", "empty"),
        ("name('a\\nb')", "control character"),
        ("name('a\\ud800')", "control character"),
        ("name('a' * 256)", "255"),
        ("name('a').name('b')", "two different values"),
    ],
)
def test_another_mistake_keeps_the_timetable(chain, cause, task_of):
    task = task_of(f"daily().{chain}")
    assert cause in task.error
    assert task.timetable.expression == "0 0 * * *"


@pytest.mark.parametrize(
    "chain",
    [
        "env({'KEY=hunter2': 'x'})",
        "env('KEY=hunter2')",
        "env(KEY=['hunter2'])",
        "env(KEY='hunter2').env(KEY='hunter22')",
        "then_ping('ftp://ops:hunter2@example.com')",
        "then_ping('https://ops:hunter2')",
        "notify('hunter2')",
        "cron('0 3 * * * mysqldump -phunter2')",
        "cron('0 3 * * KEY=hunter2')",
    ],
)
def test_errors_repeat_no_secret(chain, task_of):
    assert "hunter2" not in task_of(f"daily().{chain}").error


def test_no_value_makes_a_builder_raise(schedule, compiled):
    values = [None, "", -1, float("inf"), b"\xff", [[]], {1: 2}, object(), "\0", 10**30, print]
    for value in values:
        for name, method in inspect.getmembers(TaskBuilder, inspect.isfunction):
            count = len(inspect.signature(method).parameters) - 1
            if count and not name.startswith("_"):
                chain = schedule.exec("true").daily()
                assert getattr(chain, name)(*[value] * count) is chain
        for kind in (schedule.command, schedule.exec, schedule.call, schedule.job):
            kind(value).daily()
    schedule.exec("sound").daily()

    tasks = compiled()
    assert tasks.find("sound").error is None
    assert len(tasks.invalid) > len(tasks) / 2
    assert all(task.name.isprintable() and task.error.isprintable() for task in tasks.invalid)


def test_an_invalid_task_knows_where_it_is_and_harms_no_other(schedule, compiled):
    line = inspect.currentframe().f_lineno + 1
    schedule.command("missing now").daily()
    schedule.command("present").daily()

    tasks = compiled()
    assert [(task.name, task.location, task.error) for task in tasks.invalid] == [
        ("missing now", f"{__file__}:{line}", "the app has no such command")
    ]
    assert len(tasks) == 2
    assert tasks.complete


def test_a_mistake_in_a_group_reaches_its_tasks(task_of):
    assert "no unit" in task_of("daily()", "timeout(5)").error


@pytest.mark.parametrize(
    ("kind", "target", "cause"),
    [
        ("command", "", "no command"),
        ("command", "say 'hello", "No closing quotation"),
        ("command", print, "use call()"),
        ("exec", [], "no program"),
        ("exec", ["dump", None], "not NoneType"),
        ("call", None, "without calling it"),
        ("call", lambda: None, "a lambda has no name"),
        ("job", "reports.build", "takes a function"),
    ],
)
def test_a_target_that_cannot_run_is_invalid(kind, target, cause, schedule, compiled):
    getattr(schedule, kind)(target).daily()
    [task] = compiled().invalid
    assert cause in task.error


def test_mistakes_with_the_decorator_are_reported(schedule, compiled):
    @schedule.task
    def no_parentheses():
        return 1

    @schedule.task()
    def no_frequency():
        return 2

    schedule.task().daily()

    first, second, third = compiled().invalid
    assert (no_parentheses(), no_frequency()) == (1, 2)
    assert "@schedule.task().daily()" in first.error
    assert "no frequency" in second.error
    assert "decorates no function" in third.error
