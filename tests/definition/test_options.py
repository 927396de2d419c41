import re
from datetime import timedelta
from pathlib import Path

import pytest

from scheduler_core.definition.builders import Group, TaskBuilder
from scheduler_core.definition.task import Condition, Hook, OutputFile

METHODS = """
    cron every_second every_two_seconds every_five_seconds every_ten_seconds every_fifteen_seconds
    every_twenty_seconds every_thirty_seconds every_minute every_two_minutes every_three_minutes
    every_four_minutes every_five_minutes every_ten_minutes every_fifteen_minutes
    every_thirty_minutes hourly hourly_at every_odd_hour every_two_hours every_three_hours
    every_four_hours every_six_hours daily daily_at at twice_daily twice_daily_at weekly weekly_on
    monthly monthly_on twice_monthly days_of_month last_day_of_month quarterly quarterly_on yearly
    yearly_on on_demand weekdays weekends sundays mondays tuesdays wednesdays thursdays fridays
    saturdays days between unless_between timezone environments when skip even_in_maintenance_mode
    even_when_paused name description tags without_overlapping on_one_server on_every_server
    run_in_background timeout retry catch_up in_sequence env cwd user on_queue send_output_to
    append_output_to email_output_to email_output_on_failure before after then on_success
    on_failure ping_before then_ping ping_on_success ping_on_failure ping_before_if then_ping_if
    ping_on_success_if ping_on_failure_if notify
"""
URL = "https://example.com/ping"
HOUR = timedelta(hours=1)


@pytest.mark.parametrize("builder", [TaskBuilder, Group])
def test_every_builder_method_has_a_one_line_docstring(builder):
    for method in METHODS.split():
        assert re.fullmatch(r".+\.", getattr(builder, method).__doc__), method


@pytest.mark.parametrize(
    ("chain", "field", "value"),
    [
        ("description('Two\\n  lines')", "description", "Two lines"),
        ("tags('a', ['b', 'a']).tags('c, d')", "tags", ("a", "b", "c", "d")),
        ("environments(['staging', 'production'])", "environments", ("staging", "production")),
        (
            "when(True).skip(print)",
            "conditions",
            (Condition("when", True), Condition("skip", print)),
        ),
        ("even_in_maintenance_mode()", "even_in_maintenance_mode", True),
        ("even_when_paused()", "even_when_paused", True),
        ("without_overlapping()", "without_overlapping", True),
        ("without_overlapping(60)", "lock_expiry", HOUR),
        ("without_overlapping('1h')", "lock_expiry", HOUR),
        ("run_in_background()", "in_background", True),
        ("timeout('1h').timeout('60m')", "timeout", HOUR),
        ("retry(3, 0)", "retries", 3),
        ("retry(3, delay='1h')", "retry_delay", HOUR),
        ("catch_up()", "catch_up", True),
        ("catch_up(within='1h')", "catch_up_within", HOUR),
        ("in_sequence()", "lane", "default"),
        ("env({'A': 1}, B='two', self='3')", "env", {"A": "1", "B": "two", "self": "3"}),
        ("user('deploy')", "user", "deploy"),
        ("send_output_to('a')", "output_files", (OutputFile("a", False),)),
        ("append_output_to('a')", "output_files", (OutputFile("a", True),)),
        ("notify('json://example.com')", "notify", ("json://example.com",)),
        ("then_ping_if(False, None)", "hooks", ()),
    ],
)
def test_a_method_sets_its_field(chain, field, value, task_of):
    task = task_of(f"daily().{chain}")
    assert (task.error, getattr(task, field)) == (None, value)


@pytest.mark.parametrize(
    ("chain", "hook"),
    [
        ("before(print)", ("before", "call", print)),
        ("after(print)", ("after", "call", print)),
        ("then(print)", ("after", "call", print)),
        ("on_success(print)", ("success", "call", print)),
        ("on_failure(print)", ("failure", "call", print)),
        (f"ping_before({URL!r})", ("before", "ping", URL)),
        (f"then_ping({URL!r})", ("after", "ping", URL)),
        (f"ping_on_success({URL!r})", ("success", "ping", URL)),
        (f"ping_on_failure_if(True, {URL!r})", ("failure", "ping", URL)),
        ("email_output_to('a@x.test, b@x.test')", ("after", "mail", ("a@x.test", "b@x.test"))),
        ("email_output_on_failure(['a@x.test'])", ("failure", "mail", ("a@x.test",))),
    ],
)
def test_a_method_adds_its_hook(chain, hook, task_of):
    assert task_of(f"daily().{chain}").hooks == (Hook(*hook),)


def test_inner_settings_win_and_lists_add_up(schedule, compiled):
    with schedule.group().daily().tags("outer").env(A="outer", B="outer").on_one_server():
        with schedule.group().timeout("2h").cwd(Path("/srv")).before(min).environments("a"):
            schedule.exec("inner").tags("own").env(A="own").before(max).environments("b")
            schedule.exec("everywhere").on_every_server()
        schedule.exec("outer")
    schedule.exec("alone").hourly()
    schedule.defaults().timeout("1h")

    inner, everywhere, outer, alone = compiled()
    assert (inner.tags, inner.environments) == (("outer", "own"), ("b",))
    assert (inner.env, inner.cwd) == ({"A": "own", "B": "outer"}, "/srv")
    assert [hook.target for hook in inner.hooks] == [min, max]
    assert (everywhere.on_one_server, everywhere.on_every_server) == (False, True)
    assert [task.timeout for task in (inner, outer, alone)] == [2 * HOUR, HOUR, HOUR]
    assert (outer.on_one_server, alone.on_one_server, alone.tags) == (True, False, ())


def test_a_groups_queue_is_for_its_jobs(schedule, compiled):
    with schedule.group().daily().on_queue("exports"):
        schedule.job(print)
        schedule.exec("true")
    assert [(task.queue, task.error) for task in compiled()] == [("exports", None), (None, None)]
