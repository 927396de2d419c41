from functools import partial
from pathlib import Path

import click
import pytest

from scheduler_core.definition.schedule import Schedule
from scheduler_core.errors import NotFoundError


def prune(days=0):
    return days


@pytest.mark.parametrize(
    "given",
    [
        ("report  --for 'New York' 7",),
        ('flask report --for "New York" 7',),
        (["report", "--for", "New York", 7],),
        ("report", ["--for", "New York"], 7),
    ],
)
def test_forms_of_a_command_are_one_task(given, schedule, compiled):
    schedule.command(*given).daily()
    [task] = compiled()
    assert task.target == ("report", "--for", "New York", "7")
    assert (task.name, task.error) == ("report --for 'New York' 7", None)


def test_each_command_line_is_checked(schedule):
    command, asked = click.Command("report"), []
    schedule.command("a b").daily()
    schedule.command(command, "--days", 7).daily()

    task = schedule.compile(timezone="UTC", check_command=asked.append).find("report --days 7")
    assert asked == [("a", "b"), (command, "--days", "7")]
    assert (task.target, task.args) == (command, ("--days", "7"))


@pytest.mark.parametrize(
    ("program", "name"),
    [
        (["/srv/releases/7/bin/dump", "--password=hunter2"], "dump"),
        (Path("/opt/my tools/sync"), "sync"),
        ("/usr/bin/pg_dump shop | gzip", "pg_dump"),
        ("PGPASSWORD='two words' pg_dump shop", "pg_dump"),
        ("'/opt/my tools/sync' --now", "sync"),
        ("(backup;true)", "backup"),
        ("KEY=$(echo hunter2) sync", "unnamed exec"),
    ],
)
def test_exec_is_named_after_its_program_alone(program, name, schedule, compiled):
    schedule.exec(program).daily()
    assert [task.name for task in compiled()] == [name]


def test_a_list_is_taken_as_it_was_when_given(schedule, compiled):
    words = ["ls", Path("/srv")]
    schedule.exec(words).daily()
    words.append("later")
    assert compiled().find("ls").target == ("ls", "/srv")


@pytest.mark.parametrize("kind", ["call", "job"])
def test_a_function_keeps_its_arguments(kind, schedule, compiled):
    getattr(schedule, kind)(prune, 1, function=2).daily()
    task = compiled().find(f"{__name__}.prune")
    assert (task.kind, task.target, task.args, task.kwargs) == (kind, prune, (1,), {"function": 2})


def test_a_partial_is_named_after_its_function(schedule, compiled):
    schedule.call(partial(prune, 3)).daily()
    assert [task.name for task in compiled()] == [f"{__name__}.prune"]


def test_celery_tasks_and_signatures_go_by_their_registered_names(schedule, compiled):
    app = pytest.importorskip("celery").Celery(set_as_current=False)
    schedule.job(app.task(name="first", shared=False)(prune)).daily()
    schedule.job(app.task(name="second", shared=False)(prune).s(3)).daily()
    assert [(task.name, task.error) for task in compiled()] == [("first", None), ("second", None)]


def test_the_decorator_returns_each_function_unchanged(schedule, compiled):
    nightly = schedule.task().daily()

    async def refresh():
        return None

    assert nightly(prune) is prune
    assert nightly(refresh) is refresh
    assert [(task.target, task.error) for task in compiled()] == [(prune, None), (refresh, None)]


def test_a_repeated_name_leaves_the_first_task_running(schedule, compiled):
    for name in ("sync", " sync ", "sync (2)", "sync", "x" * 255, "x" * 255):
        schedule.exec("true").name(name).daily()
    assert [(task.name, bool(task.error)) for task in compiled()] == [
        ("sync", False),
        ("sync (3)", True),
        ("sync (2)", False),
        ("sync (4)", True),
        ("x" * 255, False),
        ("x" * 251 + " (2)", True),
    ]


def test_a_name_may_be_in_any_script(task_of):
    assert task_of("daily().name('پشتیبان\\u200cگیری')").name == "پشتیبان\u200cگیری"


def test_a_task_set_finds_orders_and_groups(schedule, compiled):
    schedule.command("tokens prune").daily()
    schedule.command("rates").on_demand()
    schedule.command("backup").cron("@daily")
    tasks = compiled()

    assert tasks.position(tasks.find("backup")) == 2
    assert [[task.name for task in group] for group in tasks.by_timetable.values()] == [
        ["tokens prune", "backup"]
    ]
    assert tasks.get("bakup") is None
    with pytest.raises(NotFoundError, match="Did you mean 'backup'"):
        tasks.find("bakup")


def test_the_fingerprint_follows_slots_and_nothing_else():
    def fingerprint(chain):
        schedule = Schedule()
        chain(schedule.exec("true"))
        return schedule.compile(timezone="UTC", check_command=lambda words: None).fingerprint

    daily = fingerprint(lambda task: task.daily())
    assert len(daily) == 32
    assert fingerprint(lambda task: task.cron("@daily").timeout("1h")) == daily
    assert fingerprint(lambda task: task.hourly()) != daily
    assert fingerprint(lambda task: task.daily().name("other")) != daily
    assert fingerprint(lambda task: task.daily().on_every_server()) != daily


def test_each_task_has_the_line_of_its_own_definition(schedule, compiled):
    chains = (f"(\n  schedule.exec('t{number}')\n  .daily()\n)\n" for number in range(500))
    exec(compile("".join(chains), "tasks.py", "exec"), {"schedule": schedule})
    assert [task.location for task in compiled()] == [f"tasks.py:{n}" for n in range(2, 2000, 4)]
