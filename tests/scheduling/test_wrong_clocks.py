"""A tick whose clock is ahead closes no slot that other ticks have yet to reach."""

from datetime import timedelta

import pytest

from scheduler_core.status.ticks import TickHealth
from scheduler_core.store import activity, history, switches
from scheduler_core.store.models import Actor, Switch
from tests.support.dashboard import record
from tests.support.project import instant
from tests.support.ticking import minutes, ticks

TEN_MINUTES, TWO_HOURS, A_YEAR = timedelta(minutes=10), timedelta(hours=2), timedelta(days=366)
TASKS = """
    schedule.exec('echo "$SCHEDULE_SLOT" >> ledger; test ! -e broken').name("t").every_minute()
    schedule.exec("true").name("rare").daily_at("03:04")
"""


def rows(project, name):
    return [(f"{r.slot:%H:%M}", r.status, r.slot_count) for r in project.runs(name)]


@pytest.mark.parametrize(
    ("database", "ahead", "wrong"),
    [
        ("sqlite", TEN_MINUTES, "both"),
        ("sqlite", TWO_HOURS, "both"),
        ("sqlite", A_YEAR, "both"),
        ("postgresql", A_YEAR, "host"),
        ("mariadb", A_YEAR, "both"),
    ],
    ids=str,
)
def test_ticks_with_the_right_time_go_on_at_once(make_project, http, database, ahead, wrong):
    project = make_project(database)
    project.env["SCHEDULE_NOTIFY"] = f"json://127.0.0.1:{http.port}"
    project.define(TASKS)
    future = [(instant(time) + ahead).isoformat() for time in ("03:01", "03:02")]
    if wrong == "both":
        ticks(project, "03:00", *future)
    else:
        ticks(project, "03:00")
        ticks(project, "03:01", "03:02", env={"TEST_CLOCK_SKEW": str(ahead.total_seconds())})
    project.set_time("03:06")
    with project.store.read() as tx:
        assert TickHealth.read(tx).state == "stopped"

    project.release("broken")
    ticks(project, "03:03", "03:04")
    assert [line[11:16] for line in project.ledger()[3:]] == ["03:03", "03:04"]
    assert rows(project, "rare") == [("03:04", "succeeded", 1)]
    assert project.statuses("t") == ["succeeded", "failed", "failed", "succeeded", "succeeded"]
    assert sum(b"t failed" in request.body for request in http.requests) == 1
    with project.store.read() as tx:
        latest = history.latest_rows(tx, ["t"], recent=5)["t"]
        assert latest.newest.slot == latest.outcome.slot == instant("03:04")
        assert len(latest.recent) == 3
        assert TickHealth.read(tx).problem is None

    if ahead == TEN_MINUTES:
        ticks(project, "03:11", "03:12", "03:13")
        assert len(project.ledger()) == len(set(project.ledger())) == 6
        assert b"t missed 2 slots" in http.requests[-1].body


def test_what_was_really_missed_or_skipped_before_the_jump_stays(project):
    project.define("""
        schedule.exec("true").name("missed").hourly()
        schedule.exec("true").name("skipped").every_minute().environments("staging")
        schedule.exec("true").name("yearly").yearly()
    """)
    ticks(project, "00:30", "03:30", "2028-03-01 03:31", "03:32")
    assert rows(project, "missed") == [("01:00", "missed", 3)]
    assert rows(project, "skipped") == [("00:30", "skipped", 181), ("03:32", "skipped", 1)]
    with project.store.read() as tx:
        assert history.outcomes(tx, ["missed"]) == {"missed": "missed"}


def test_a_failure_under_the_wrong_clock_does_not_silence_later_ones(project, http):
    project.env["SCHEDULE_NOTIFY"] = f"json://127.0.0.1:{http.port}"
    project.define('schedule.exec("echo $SCHEDULE_SLOT | grep :02:").name("t").every_minute()')
    http.status = 503
    ticks(project, "05:01")
    http.status = 200
    ticks(project, "03:02", "03:03")
    sent = b"".join(request.body for request in http.requests if request.status == 200)
    assert b"t recovered" in sent
    assert b"due 2027-03-01 03:03" in sent


def test_a_clock_a_year_ahead_deletes_nothing(project):
    project.define('schedule.exec("true").name("t").cron("0-11 3 1 3 *")')
    ticks(project, "02:59", hosts=["web-2"])
    with project.store.write() as tx:
        switches.turn_on(tx, Switch("paused", None, None, "sam", tx.now, instant("03:00")))
        activity.log(tx, Actor("sam", "cli"), "pause")
    future = minutes("2028-06-01 03:59", 3)
    ticks(project, *minutes("03:00", 12), *future, "03:12")
    assert project.statuses() == ["succeeded"] * 12
    assert project.hosts() == ["web-1", "web-2"]
    with project.store.read() as tx:
        assert len(switches.since(tx, instant("02:00"))) == 1
        assert len(activity.newest(tx, 10)) == 1


@pytest.mark.parametrize("behind", ["01:00", "2026-03-01 03:02"])
def test_a_clock_that_was_behind_invents_no_slots_from_before_a_task(project, behind):
    project.define('schedule.exec("true").name("t").daily_at("02:00").catch_up()')
    ticks(project, "03:00", "03:01", behind, "03:03", "03:09")
    assert project.runs() == []


def test_a_run_that_a_wrong_clock_left_waiting_does_not_start_early(project):
    project.define("""
        with schedule.group().daily_at("05:00").in_sequence():
            schedule.exec("kill -9 $PPID").name("first")
            schedule.exec("true").name("second")
    """)
    project.tick("03:00")
    project.tick("05:00", code=-9)
    project.tick("03:01")
    assert project.runs("second") == []
    project.tick("05:00")
    assert project.statuses("second") == ["succeeded"]


def test_a_clock_that_is_set_back_runs_nothing_twice_and_keeps_the_skips(project):
    project.define("""
        schedule.exec('echo "$SCHEDULE_SLOT" >> ledger').name("t").every_five_minutes()
        schedule.exec("true").name("skipped").every_five_minutes().when(False)
    """)
    ticks(project, *minutes("03:00", 12))
    before = project.runs()
    assert "settled already" in ticks(project, "03:01", "03:05", "03:00", "03:12")
    assert project.runs() == before
    assert len(project.ledger()) == 3


def test_a_lease_that_was_renewed_under_a_wrong_clock_still_lapses(project):
    """The clock jumped between two ticks, and the reboot that ended the run put it right."""
    project.define("schedule.exec('true').name('t').on_demand()")
    project.tick("03:00")
    lease = {"supervisor": "elsewhere/1/1", "heartbeat_at": instant("05:00")}
    record(project.store, "t", "03:00", "running", finished_at=None, **lease)
    for minute in ("03:01", "03:04", "03:05"):
        project.tick(minute)
    assert project.statuses("t") == ["lost"]


@pytest.mark.parametrize("right", [("03:02", "03:03"), ("03:02", "03:03", "03:04")])
def test_a_clock_that_is_put_right_within_the_minute_leaves_each_slot_one_row(project, right):
    project.define('schedule.exec("true").name("t").every_minute().environments("staging")')
    ticks(project, *right, "05:02", "03:03", "03:04", "03:11")
    assert rows(project, "t") == [("03:02", "skipped", 5), ("03:11", "skipped", 1)]


def test_a_row_inside_a_series_does_not_stop_later_slots_from_being_recorded(project):
    project.define('schedule.exec("true").name("t").every_minute()')
    project.tick("03:00")
    series = {"cause": "no_tick", "due_at": instant("03:03"), "slot_count": 3}
    record(project.store, "t", "03:01", "missed", **series)
    record(project.store, "t", "03:02", "succeeded")
    project.tick("03:12")
    assert max(row.due_at for row in project.runs() if row.status == "missed") == instant("03:07")


def test_a_series_that_began_under_a_minute_ago_is_taken_apart_too(project):
    project.define("""
        schedule.exec("false").name("up").daily_at("03:02")
        schedule.exec("true").name("t").every_minute().depends_on("up")
    """)
    ticks(project, "03:02:30", "03:03", "05:02", "03:03:10", "03:04", "03:11")
    assert rows(project, "t")[0] == ("03:02", "skipped", 3)
