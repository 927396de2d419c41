"""A slot starts if a tick comes within five minutes of it, and only where it may."""

import pytest

from tests.support.project import instant
from tests.support.ticking import ticks

RECORD = """schedule.exec('echo "$SCHEDULE_TASK $SCHEDULE_SLOT" >> ledger')"""


def started(project):
    """Such as "backup 03:00", for each slot that did its work."""
    return [f"{name} {slot[11:16]}" for name, slot in map(str.split, project.ledger())]


def test_the_latest_owed_slot_starts_late_and_the_rest_are_missed(each_database):
    project = each_database
    project.define(f"""
        {RECORD}.name("backup").daily_at("03:00")
        {RECORD}.name("poll").cron("0,1 3 * * *")
        {RECORD}.name("old").daily_at("02:57")
    """)
    ticks(project, "02:56", "03:02", "03:03", "03:07", hosts=("web-1", "web-2"))
    assert sorted(started(project)) == ["backup 03:00", "poll 03:01"]
    assert project.statuses("poll") == ["missed", "succeeded"]
    assert project.statuses("old") == ["missed"]


def test_a_late_start_is_shown_as_late(project):
    project.define(f'{RECORD}.name("backup").daily_at("03:00")')
    project.tick("02:59")
    assert "2 min late" in project.tick("03:02").stdout
    assert "2 min late" in project.cli("history").stdout
    assert "2 min late" in project.cli("why", "backup").stdout
    assert [(row["status"], row["minutes_late"]) for row in project.json("history")] == [
        ("succeeded", 2)
    ]


def test_a_slot_from_before_its_task_or_under_a_switch_does_not_start_late(project):
    old = f'{RECORD}.name("paused").daily_at("03:00")\n'
    project.define(old)
    project.tick("02:59")
    project.cli("pause")
    project.set_time("03:01")
    project.cli("resume")
    project.define(f'{old}{RECORD}.name("new").daily_at("03:01")')
    ticks(project, "03:02", "03:07")
    assert started(project) == []
    assert [(run.name, run.cause) for run in project.runs()] == [("paused", "paused")]


@pytest.mark.parametrize("new", ['daily_at("03:00").weekdays()', 'daily_at("11:00")'])
def test_a_slot_starts_late_although_the_deploy_that_delayed_it_changed_its_schedule(project, new):
    project.define(f'{RECORD}.name("a").daily_at("03:00")')
    project.tick("02:59")
    project.define(f'{RECORD}.name("a").{new}')
    ticks(project, "03:02", "03:03", "03:09")
    assert (started(project), project.statuses()) == (["a 03:00"], ["succeeded"])


def test_a_condition_that_said_no_is_not_asked_again_by_a_later_tick(project):
    project.define(f'{RECORD}.name("a").daily_at("03:00").when((HERE / "go").exists)')
    project.tick()
    project.release()
    project.tick("03:01")
    assert (started(project), project.statuses()) == ([], ["skipped"])


def test_a_tick_killed_while_it_asks_a_condition_leaves_the_slot_to_the_next(project):
    project.define(f'{RECORD}.name("a").daily_at("03:00").when(lambda: linger() or True)')
    tick = project.spawn("run")
    project.lingering()
    tick.kill()
    tick.wait()
    project.release()
    project.tick("03:01")
    assert [(run.slot, run.status) for run in project.runs()] == [(instant("03:00"), "succeeded")]


@pytest.mark.parametrize("kind", ["postgresql", "mariadb"])
def test_a_tick_keeps_trying_while_the_database_is_away(make_project, database_servers, kind):
    project, server = make_project(kind), database_servers(kind)
    project.define(f'{RECORD}.name("backup").daily_at("03:00")')
    project.tick("02:59")
    server.stop()
    try:
        project.hold_time("03:00:30")
        tick = project.spawn("run")
        assert "tries until its minute ends" in tick.stderr.readline()
    finally:
        server.start()
    assert tick.wait() == 0
    assert started(project) == ["backup 03:00"]


def test_nothing_starts_late_outside_its_windows(alerted, webhook):
    project = alerted
    project.define(f"""
        with schedule.group().unless_between("21:00", "07:59"):
            {RECORD}.name("late").daily_at("20:59")
            {RECORD}.name("caught").daily_at("20:00").catch_up()
            {RECORD}.name("brief").daily_at("20:00").catch_up("6h")
            {RECORD}.name("hourly").hourly().catch_up()
    """)
    ticks(project, "19:59", "21:01", "2027-03-02 01:00")
    assert started(project) == []
    assert project.runs("caught")[0].waits_for == "window"
    (late,) = project.runs("late")
    assert late.reason == "it was late, and its hours are: not between 21:00 and 07:59"
    assert webhook.titles() == ["late was missed"]
    project.tick("2027-03-02 08:00")
    assert sorted(started(project)) == ["caught 20:00", "hourly 08:00"]
    assert [run.cause for run in project.runs("hourly")] == ["superseded", None]
    assert [run.cause for run in project.runs("brief")] == ["outside_window"]
