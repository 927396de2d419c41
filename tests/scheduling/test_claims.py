"""No slot starts twice."""

import psutil
import pytest

from tests.support.project import instant
from tests.support.waiting import is_alive, wait_until


def test_two_ticks_in_one_minute_start_each_task_once(each_database):
    project = each_database
    project.define("""
        schedule.call(mark, "call").every_minute()
        schedule.exec("echo exec >> ledger").every_minute()
        app.cli.command("note")(lambda: mark("command"))
        schedule.command("note").every_minute()
    """)
    project.tick("03:00:01")
    project.tick("03:00:30")
    assert sorted(project.ledger()) == ["call", "command", "exec"]
    assert project.statuses() == ["succeeded"] * 3
    project.tick("03:01")
    assert len(project.ledger()) == 6


def test_ten_hosts_that_meet_an_empty_database_start_a_slot_once(each_database):
    project = each_database
    project.define('schedule.call(mark, "ran").hourly()')
    minute = instant("03:00").isoformat()
    ticks = [
        project.spawn("run", "--minute", minute, env={"SCHEDULE_HOST": f"web-{number}"})
        for number in range(10)
    ]
    assert [(tick.communicate()[1], tick.returncode) for tick in ticks] == [("", 0)] * 10
    assert project.ledger() == ["ran"]


def test_on_every_server_runs_once_on_each_host(each_database):
    project = each_database
    project.define("""
        schedule.call(mark, os.environ["SCHEDULE_HOST"]).hourly().on_every_server()
    """)
    for host in ("web-1", "web-2", "web-1"):
        project.tick(env={"SCHEDULE_HOST": host})
    assert project.ledger() == ["web-1", "web-2"]


def test_names_that_differ_in_case_or_accent_are_different_tasks(each_database):
    project = each_database
    project.define("""
        for name in ("Résumé", "résumé", "resume", "پشتیبان 💾"):
            schedule.exec("true").name(name).hourly()
    """)
    project.tick()
    assert [run.name for run in project.runs()] == ["Résumé", "résumé", "resume", "پشتیبان 💾"]


def test_environments_in_one_database_are_kept_apart(each_database):
    project = each_database
    project.define('schedule.call(mark, "ran").hourly()')
    staging = {"SCHEDULE_ENVIRONMENT": "staging"}
    project.cli("pause", env=staging)
    project.tick(env=staging)
    project.tick()
    assert project.statuses() == ["succeeded"]
    assert [run["status"] for run in project.json("history", env=staging)] == ["skipped"]


def test_a_slow_boot_keeps_the_minute_that_the_process_started_in(project):
    project.define("""
        schedule.exec("true").daily_at("03:00")
        schedule.clock.set(schedule.clock.now().replace(minute=1, second=0, microsecond=0))
    """)
    project.tick()
    assert project.clock.now() >= instant("03:01")
    assert [run.slot for run in project.runs()] == [instant("03:00")]


def test_a_late_tick_can_claim_its_slot_for_five_minutes(each_database):
    project = each_database
    project.define("""
        schedule.call(mark, "first").name("first").daily_at("03:01")
        schedule.call(mark, "second").name("second").daily_at("03:10")
    """)
    project.tick("03:00")
    project.tick("03:05")
    project.cli("run", "--minute", instant("03:01").isoformat())
    project.tick("03:15")
    late = project.cli("run", "--minute", instant("03:10").isoformat())
    assert project.ledger() == ["first"]
    assert project.statuses() == ["succeeded", "missed"]
    assert "settled already" in late.stderr


def test_a_host_that_can_run_a_task_replaces_another_hosts_skip(each_database):
    project = each_database
    project.define("""
        host = os.environ["SCHEDULE_HOST"]
        schedule.call(mark, host).hourly().when(lambda: host != "web-1")
    """)
    project.tick()
    assert project.statuses() == ["skipped"]
    for host in ("web-2", "web-3", "web-1"):
        project.tick(env={"SCHEDULE_HOST": host})
    assert project.ledger() == ["web-2"]
    assert [(run.status, run.host) for run in project.runs()] == [("succeeded", "web-2")]


def test_a_valid_release_replaces_an_invalid_ones_skip(project):
    project.define('schedule.call(mark, "ran").hourly().timeout("soon")')
    project.tick(code=1)
    assert [run.cause for run in project.runs()] == ["invalid"]
    project.define('schedule.call(mark, "ran").hourly()')
    project.tick()
    assert project.statuses() == ["succeeded"]


def test_a_pruned_slot_is_not_claimed_again_when_the_clock_goes_back(each_database):
    project = each_database
    project.env["SCHEDULE_KEEP_RUNS"] = "1"
    project.define('schedule.call(lambda: mark(os.environ["SCHEDULE_SLOT"])).name("t").daily_at(3)')
    project.tick("03:00")
    project.tick("2027-03-02 03:00")
    project.cli("prune")
    assert len(project.runs()) == 1
    project.tick("03:00")
    assert project.ledger() == ["2027-03-01T03:00:00+00:00", "2027-03-02T03:00:00+00:00"]


def test_a_clock_that_ran_a_year_ahead_does_not_block_the_year(each_database):
    project = each_database
    project.define('schedule.call(mark, "ran").hourly()')
    project.tick("03:00")
    project.tick("2028-03-01 03:30")
    project.tick("04:00")
    assert project.statuses() == ["succeeded", "succeeded"]


@pytest.mark.parametrize("fork", ["true", "false"])
def test_ticks_that_boot_ahead_wait_for_their_minute_and_leave_no_process(project, fork):
    project.env["SCHEDULE_FORK"] = fork
    project.define('schedule.call(lambda: print(schedule.clock.now().hour)).name("t").hourly()')
    project.hold_time("02:59:55")
    minute = instant("03:00").isoformat()
    ticks = [project.spawn("run", "--minute", minute) for _ in range(2)]
    spares = [wait_until(psutil.Process(tick.pid).children)[0] for tick in ticks]
    assert project.runs() == []
    project.set_time("03:00")
    assert [tick.wait() for tick in ticks] == [0, 0]
    assert project.statuses() == ["succeeded"]
    assert project.cli("logs", "t").stdout == "3\n"
    wait_until(lambda: not any(is_alive(spare.pid) for spare in spares))
