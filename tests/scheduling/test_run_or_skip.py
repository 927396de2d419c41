"""Switches, environments, conditions and invalid tasks."""

import sys
from contextlib import suppress

import psutil
import pytest

from tests.support.waiting import wait_until

TASKS = """
    schedule.call(mark, "plain").name("plain").every_minute()
    schedule.call(mark, "paused").name("paused").every_minute().even_when_paused()
    schedule.call(mark, "down").name("down").every_minute().even_in_maintenance_mode()
"""


@pytest.mark.parametrize(
    ("on", "off", "exempt"), [("pause", "resume", "paused"), ("down", "up", "down")]
)
def test_a_switch_skips_all_but_exempt_tasks_and_nothing_is_caught_up(project, on, off, exempt):
    project.define(TASKS)
    project.cli(on, "--reason", "moving the database")
    project.tick()
    project.tick("03:01")
    assert project.ledger() == [exempt] * 2
    assert project.runs("plain")[0].reason.endswith("moving the database")
    project.cli(off)
    project.tick("03:02")
    assert sorted(project.ledger()[2:]) == ["down", "paused", "plain"]


def test_a_switch_with_a_duration_ends_by_itself(each_database):
    project = each_database
    project.define('schedule.exec("true").every_minute()')
    assert "until 2027-03-01 03:02" in project.cli("disable", "true", "--for", "2m").stdout
    project.tick("03:01")
    assert project.json("list")[0]["enabled"] is False
    project.tick("03:03")
    assert project.statuses() == ["skipped", "succeeded"]


def test_each_skip_has_its_reason_and_touches_no_other_task(project):
    project.env["SCHEDULE_HOOK_TIMEOUT"] = "10m"
    project.define("""
        def task(name):
            return schedule.call(mark, name).name(name).every_minute()

        async def yes():
            return True

        task("hangs").when(lambda: wait_for("never"))
        task("raises").when(lambda: 1 / 0)
        task("exits").skip(lambda: sys.exit(0))
        task("false").when(lambda: True).when(False)
        task("skip").skip(lambda: "yes")
        task("staging").environments("staging")
        task("invalid").timezone("Europe/Pariss")
        task("async").when(yes).skip(False).environments("production")
        task("plain")
    """)
    tick = project.spawn("run")
    prompt = {"raises", "exits", "false", "skip", "staging", "async", "plain"}
    wait_until(lambda: {run.name for run in project.runs() if not run.is_live} == prompt)
    project.skip_minutes(10, until=lambda: tick.poll() is not None)
    assert (tick.returncode, "app.py:" in tick.stderr.read()) == (1, True)
    assert sorted(project.ledger()) == ["async", "plain"]
    reasons = {run.name: run.reason for run in project.runs()}
    assert reasons["hangs"] == "its condition failed: gave no answer within 10 min"
    assert reasons["raises"].startswith("its condition failed: ZeroDivisionError")
    assert reasons["exits"].startswith("its condition failed: SystemExit")
    assert reasons["false"] == "its when() condition was false"
    assert reasons["skip"] == "its skip() condition was true"
    assert reasons["staging"] == "runs only in staging, and this is production"


def test_a_slow_condition_holds_back_no_other_task(project):
    project.define("""
        schedule.call(mark, "slow").name("slow").hourly().when(lambda: wait_for() or True)
        schedule.call((HERE / "go").touch).name("quick").hourly()
    """)
    project.tick()
    assert project.statuses() == ["succeeded", "succeeded"]


def test_importing_and_listing_call_no_condition_and_open_no_database(project):
    project.define('schedule.exec("true").hourly().when(lambda: mark("called"))')
    check = "import app, sys; assert 'sqlalchemy' not in sys.modules"
    assert project.start(sys.executable, "-c", check).wait() == 0
    project.cli("upcoming")
    assert not (project.folder / "instance").exists()
    assert "conditional" in project.cli("list").stdout
    assert project.ledger() == []
    project.tick()
    assert project.ledger() == ["called"]


def test_work_replaces_a_tick_that_booted_before_the_end_of_maintenance(project):
    def define(release):
        project.define(f"""
            schedule.call(mark, "{release}").name("t").hourly()
            schedule.call(mark, "first").daily_at("02:59").even_in_maintenance_mode()
        """)

    define("old")
    project.hold_time("02:59:50")
    project.cli("down")
    work = psutil.Process(project.spawn("work").pid)
    wait_until(lambda: "first" in project.ledger())
    project.hold_time("02:59:56")
    # The coming tick has booted once it has forked a child for its task.
    wait_until(lambda: any(each.children() for each in ticks_of(work, "03:00")))
    define("new")
    project.hold_time("02:59:59")
    project.cli("up")
    project.set_time("03:00:10")
    wait_until(lambda: project.statuses("t") == ["succeeded"])
    assert project.ledger() == ["first", "new"]


def ticks_of(work, minute):
    for child in work.children():
        with suppress(psutil.Error):
            if f"T{minute}" in "".join(child.cmdline()):
                yield child
