"""How runs start, end and are recorded: lanes, timeouts, stops, retries and users."""

import os
import pwd
import signal

import pytest

from tests.support.waiting import is_alive, wait_until

BOTH_WAYS = pytest.mark.parametrize("fork", ["true", "false"], ids=["forked", "fresh"])


@BOTH_WAYS
def test_every_kind_of_outcome_is_recorded_and_touches_no_other_task(project, fork):
    project.env["SCHEDULE_FORK"] = fork
    project.define("""
        from flask import current_app, g

        @app.cli.command()
        @click.argument("word")
        def echo(word):
            click.echo(f"{word} in {current_app.name}")
            return 3

        async def coroutine():
            print("awaited", "seen" in g, repr(sys.stdin.read()))

        schedule.defaults().every_minute()
        schedule.command("echo 'two words'").name("command")
        schedule.command(echo, "object").name("object")
        schedule.command("echo").name("usage")
        schedule.command("routes")
        schedule.job(coroutine).name("async")
        schedule.call(lambda: 1 / 0).name("raises")
        schedule.call(sys.exit, 4).name("exits")
        schedule.call(os.abort).name("crashes")
        schedule.exec(["printf", "%s", "$HOME; a b"]).name("list")
        schedule.exec("cat; echo out; echo err > /dev/stderr; exit 7").name("shell")
        schedule.exec(["no-such-program"])
    """)
    assert project.cli("run", "--quiet").stdout == ""
    assert {run.name: run.exit_code for run in project.runs()} == {
        "command": 0,
        "object": 0,
        "usage": 2,
        "routes": 0,
        "async": 0,
        "raises": 1,
        "exits": 4,
        "crashes": 128 + signal.SIGABRT,
        "list": 0,
        "shell": 7,
        "no-such-program": 127,
    }
    assert all(run.succeeded == (run.exit_code == 0) for run in project.runs())
    assert project.output("command") == "two words in app\n"
    assert project.output("async") == "awaited False ''\n"
    assert project.output("raises").endswith("ZeroDivisionError: division by zero\n")
    assert project.output("list") == "$HOME; a b"
    assert project.output("shell") == "out\nerr\n"


def test_tasks_run_side_by_side_up_to_the_cap_in_the_order_of_definition(project):
    project.env["SCHEDULE_MAX_CONCURRENT"] = "2"
    project.define('for name in "cab": schedule.call(linger).name(name).hourly()')
    tick = project.spawn("run")
    project.lingering(2)
    assert [(run.name, run.status) for run in project.runs()] == [
        ("c", "running"),
        ("a", "running"),
        ("b", "queued"),
    ]
    assert "stopped by" in project.cli("stop", "b").stdout
    project.release()
    assert tick.wait() == 0
    assert project.statuses() == ["succeeded", "succeeded", "stopped"]
    assert project.runs("b")[0].started_at is None


def test_a_lane_runs_in_order_even_after_a_failure_and_delays_nobody_else(project):
    project.define("""
        with schedule.group().hourly().in_sequence("billing"):
            schedule.call(lambda: wait_for() or mark(1) or 1 / 0).name("one").when(lambda: True)
            schedule.call(mark, 2).name("two").run_in_background()
            schedule.exec("echo 3 >> ledger").name("three")
        schedule.exec("echo other >> ledger; touch go").name("other").hourly()
    """)
    project.tick()
    assert project.ledger() == ["other", "1", "2", "3"]


def test_a_timeout_ends_a_shells_grandchildren_even_if_they_ignore_term(project):
    project.env["SCHEDULE_STOP_GRACE"] = "200ms"
    (project.folder / "stubborn.sh").write_text(
        "trap '' TERM; echo pid $$ >> ledger; while :; do sleep 1; done"
    )
    project.define("""
        line = "sh stubborn.sh & timeout 600 sh stubborn.sh & wait"
        schedule.exec(line).name("t").hourly().timeout("10m")
    """)
    tick = project.spawn("run")
    pids = [project.lingering(1), project.lingering(2)]
    assert all(map(is_alive, pids))
    project.skip_minutes(10, until=lambda: tick.poll() is not None)
    assert tick.returncode == 0
    assert [(run.status, run.reason) for run in project.runs()] == [
        ("timed_out", "timed out after 10 min")
    ]
    assert not any(map(is_alive, pids))


def test_stop_reaches_a_run_from_another_host(each_database):
    project = each_database
    project.define('schedule.call(linger).name("t").hourly().retry(3).without_overlapping()')
    tick = project.spawn("run")
    pid = project.lingering()
    project.cli("stop", "t", env={"SCHEDULE_HOST": "web-2"})
    assert tick.wait() == 0
    assert not is_alive(pid)
    assert (project.statuses(), project.locks()) == (["stopped"], [])
    assert "not running" in project.cli("stop", "t", code=1).stderr


def test_retries_are_visible_hold_the_lock_and_fire_failure_hooks_once(project):
    project.define("""
        @(schedule.task().name("t").every_minute().without_overlapping().retry(2, "100ms")
            .on_failure(lambda run: mark("hook", run.attempt)))
        def flaky():
            print("attempt", attempt := os.environ["SCHEDULE_ATTEMPT"])
            if attempt == "2":
                linger()
            sys.exit(int(attempt))
    """)
    tick = project.spawn("run")
    project.lingering()
    project.tick("03:01")
    project.release()
    assert tick.wait() == 0
    failed, skipped = project.runs()
    assert (failed.attempts, failed.exit_code) == (["exit code 1", "exit code 2"], 3)
    assert skipped.cause == "locked"
    assert project.ledger()[1:] == ["hook 3"]
    assert project.cli("logs", "t").stdout.splitlines()[:3] == [
        "attempt 1",
        "[attempt 1 of 3: exit code 1; trying again in 100 ms]",
        "attempt 2",
    ]


@BOTH_WAYS
def test_a_background_run_outlives_the_tick_and_fires_its_success_hook_alone_once(project, fork):
    project.env["SCHEDULE_FORK"] = fork
    project.define("""
        (schedule.call(linger).name("t").every_minute().run_in_background().without_overlapping()
            .on_failure(lambda: mark("failure")).on_success(lambda: mark("success")))
    """)
    project.tick()
    project.lingering()
    project.tick("03:01")
    assert project.statuses() == ["running", "skipped"]
    supervisor = int(project.runs()[0].supervisor.split("/")[1])
    project.release()
    wait_until(lambda: not is_alive(supervisor))
    assert project.ledger()[1:] == ["success"]
    assert project.statuses() == ["succeeded", "skipped"]


def test_env_and_cwd_apply_to_their_own_task_only(project):
    (project.folder / "sub").mkdir()
    project.define("""
        def show():
            print(os.environ.get("COLOUR"), Path.cwd().name)

        schedule.defaults().hourly()
        schedule.call(show).name("call").env(COLOUR="red").cwd("sub")
        schedule.exec('echo "$COLOUR" "${PWD##*/}"').name("exec").env(COLOUR="a  $b").cwd("sub")
        schedule.call(show).name("plain")
        schedule.call(show).name("nowhere").cwd("gone")
    """)
    project.tick()
    logs = [project.output(name) for name in ("call", "exec", "plain")]
    assert logs == ["red sub\n", "a  $b sub\n", f"None {project.folder.name}\n"]
    assert "gone does not exist" in project.runs("nowhere")[0].reason


def test_user_switches_under_root_and_fails_clearly_otherwise(project):
    project.define("""
        schedule.defaults().hourly().cwd("/")
        schedule.exec("id -u > /dev/stdout").name("exec").user("nobody")
        schedule.call(lambda: print(os.getuid())).name("call").user("nobody")
        schedule.exec("true").name("unknown").user("no-such-user")
    """)
    project.tick()
    assert "no user 'no-such-user'" in project.runs("unknown")[0].reason
    for name in ("exec", "call"):
        if os.geteuid() == 0:
            assert project.output(name) == f"{pwd.getpwnam('nobody').pw_uid}\n"
        else:
            assert "only root" in project.runs(name)[0].reason


def test_a_tick_that_is_not_root_says_that_it_may_not_switch_users(monkeypatch):
    from scheduler_core.definition.task import Task
    from scheduler_core.errors import RefusedError
    from scheduler_core.runner.environment import RunEnvironment

    monkeypatch.setattr(os, "geteuid", lambda: 4242)
    with pytest.raises(RefusedError, match="only root may run a task as 'nobody'"):
        RunEnvironment.of(Task("t", "exec", "true", "", 0, user="nobody"), None)


def test_a_daemon_that_a_task_starts_neither_holds_the_run_nor_dies_of_its_output(project):
    project.define("""
        @schedule.task().hourly()
        def restart_service():
            import subprocess
            service = "until [ -e go ]; do sleep 0.05; done; echo hello; echo alive >> ledger"
            subprocess.Popen(service, shell=True, start_new_session=True)
    """)
    project.tick()
    assert project.statuses() == ["succeeded"]
    project.release()
    assert wait_until(project.ledger) == ["alive"]
