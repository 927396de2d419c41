import os
import pty

import click
import pytest

from scheduler_core.cli import ScheduleGroup
from scheduler_core.store import history

TASKS = """
    app.config["SCHEDULE_TIMEZONE"] = "Asia/Tehran"
    schedule.exec("echo copied").name("backup").daily_at("06:30").on_one_server()
    schedule.exec("echo oops; false").name("billing").hourly().timezone("UTC")
"""


def test_list_gives_the_documented_fields_in_the_configured_zone(project):
    project.define(TASKS)
    project.tick()
    backup, billing = project.json("list")
    assert (
        backup.items()
        >= {
            "name": "backup",
            "kind": "exec",
            "expression": "30 6 * * *",
            "timezone": "Asia/Tehran",
            "next_due": "2027-03-02T06:30:00+03:30",
            "enabled": True,
            "locked": False,
            "last_status": "succeeded",
            "error": None,
        }.items()
    )
    assert (billing["next_due"], billing["last_status"]) == ("2027-03-01T07:30:00+03:30", "failed")
    table = project.cli("list", "--next", "--timezone", "utc")
    assert [line.split()[0] for line in table.stdout.splitlines()] == ["Task", "billing", "backup"]
    assert "2027-03-01 04:00 UTC" in table.stdout
    assert "cannot share a SQLite file" in table.stderr


def test_an_invalid_task_is_reported_with_file_line_and_cause_while_others_run(project):
    project.define("""
        schedule.command("rotes").hourly()
        schedule.call(mark, "ran").hourly()
    """)
    line = (
        (project.folder / "app.py")
        .read_text()
        .splitlines()
        .index('schedule.command("rotes").hourly()')
    )
    expected = f"app.py:{line + 1}: rotes is invalid: there is no command 'rotes'"
    assert expected in project.cli("run", "--quiet", code=1).stderr
    assert project.ledger() == ["ran"]
    assert f"app.py:{line + 1}" in project.json("list", code=1)[0]["error"]
    assert expected in project.cli("test", "rotes", code=1).stderr


def test_upcoming_merges_the_tasks_strictly_after_the_given_time(project):
    project.define(TASKS)
    assert project.json("upcoming", "--from", "2027-06-01T02:00:00Z", "--count", "3") == [
        {"name": "backup", "due": "2027-06-01T06:30:00+03:30"},
        {"name": "billing", "due": "2027-06-01T06:30:00+03:30"},
        {"name": "billing", "due": "2027-06-01T07:30:00+03:30"},
    ]
    assert "--from" in project.cli("upcoming", "--from", "soon", code=2).stderr


def test_test_streams_output_and_history_and_logs_find_it(project):
    project.define(TASKS)
    assert project.cli("test", "backup").stdout == "copied\n"
    assert project.cli("test", "billing", code=1).stdout == "oops\n"
    (newest,) = project.json("history", "--limit", "1")
    assert (
        newest.items()
        >= {
            "name": "billing",
            "slot": None,
            "trigger": "manual",
            "status": "failed",
            "reason": "exit code 1",
            "exit_code": 1,
            "host": "web-1",
        }.items()
    )
    assert newest["started_at"].endswith("+03:30")
    assert "test-run by" in project.cli("history", "backup").stdout
    assert (
        "one of billing" in project.cli("logs", "backup", "--run", str(newest["id"]), code=1).stderr
    )


def test_a_catch_up_after_a_test_run_is_the_latest_result(each_database):
    project = each_database
    project.define(
        """schedule.exec('test $SCHEDULE_TRIGGER = manual').name("t").hourly().catch_up()"""
    )
    project.tick("02:30")
    project.set_time("03:20")
    project.cli("test", "t")
    project.tick()
    assert [run["trigger"] for run in project.json("history", "--limit", "1")] == ["catch_up"]
    assert project.json("list")[0]["last_status"] == "failed"
    with project.store.read() as tx:
        assert history.outcomes(tx, ["failed"]) == {"t": "failed"}


def test_test_offers_a_choice_on_a_terminal_only(project):
    project.define(TASKS)
    assert "Name the task" in project.cli("test", code=2).stderr
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"1\n")
    result = project.cli("test", stdin=terminal)
    os.close(keyboard)
    os.close(terminal)
    assert "2  billing" in result.stderr
    assert result.stdout.endswith("copied\n")


@pytest.mark.parametrize(
    "command", ["test", "history", "logs", "upcoming", "disable", "enable", "stop", "clear-cache"]
)
def test_a_wrong_name_gets_the_closest_match(project, command):
    project.define(TASKS)
    result = project.load_app().test_cli_runner().invoke(args=["schedule", command, "bakcup"])
    assert result.exit_code == 1
    assert "Did you mean 'backup'?" in result.output


def test_every_command_explains_itself():
    group = ScheduleGroup(None, None)
    context = click.Context(group)
    assert "run" in group.list_commands(context)
    assert all(group.get_command(context, name).help for name in group.list_commands(context))
