"""A run that has not started belongs to no process: lanes, the cap, switches and retries."""

import os
import signal

import pytest

from scheduler_core.store import runs
from tests.support.project import instant
from tests.support.ticking import minutes, ticks
from tests.support.waiting import is_alive, wait_until

LANE = """
with schedule.group().daily_at("03:00").in_sequence():
    schedule.call(linger).name("first")
    schedule.call(mark, "second").name("second")
    schedule.call(mark, "third").name("third")
"""
HOG = 'schedule.call(linger).name("hog").daily_at("03:00")\n'
ONE_PLACE = {"SCHEDULE_MAX_CONCURRENT": "1"}
ELSEWHERE = {"SCHEDULE_HOST": "web-2"}


def kill(process):
    process.kill()
    process.wait()


def marks(project):
    return [line for line in project.ledger() if not line.startswith("pid ")]


def waits(project, name):
    return [run.waits_for for run in project.runs(name)]


def finish(project, pid):
    project.release()
    wait_until(lambda: not is_alive(pid))


def test_a_killed_ticks_lane_goes_on_in_order_on_another_host(each_database):
    project = each_database
    project.define(LANE)
    tick = project.spawn("run")
    pid = project.lingering()
    kill(tick)
    project.tick("03:01", env=ELSEWHERE)
    assert (marks(project), waits(project, "second")) == ([], ["lane"])
    finish(project, pid)
    project.tick("03:02", env=ELSEWHERE)
    assert marks(project) == ["second", "third"]
    assert [(run.status, run.host) for run in project.runs()] == [
        ("lost", "web-1"),
        ("succeeded", "web-2"),
        ("succeeded", "web-2"),
    ]


def test_a_shutdown_leaves_what_waits_and_alerts_about_what_it_stops(alerted, webhook):
    project = alerted
    project.env |= {**ONE_PLACE, "SCHEDULE_SHUTDOWN_GRACE": "10ms"}
    project.define(LANE + 'schedule.call(mark, "capped").name("capped").daily_at("03:00")')
    tick = project.spawn("run")
    project.lingering()
    tick.terminate()
    tick.wait()
    assert project.statuses() == ["stopped", "queued", "queued", "queued"]
    assert webhook.titles() == ["first was stopped"]
    project.tick("03:01")
    assert marks(project) == ["second", "third", "capped"]


def test_a_lane_stays_with_its_tick_while_that_lives(project):
    project.define(LANE)
    tick = project.spawn("run")
    project.lingering()
    project.tick("03:01", env=ELSEWHERE)
    project.release()
    assert tick.wait() == 0
    assert [(run.status, run.host) for run in project.runs()] == [("succeeded", "web-1")] * 3


def test_a_lane_keeps_its_order_when_a_deploy_renames_its_running_task(project):
    project.define(LANE)
    project.spawn("run")
    project.lingering()
    project.cli("interrupt")
    wait_until(lambda: not project.runs("second")[0].supervisor)
    project.define(LANE.replace('"first"', '"renamed"'))
    project.tick("03:01")
    assert (marks(project), waits(project, "second")) == ([], ["lane"])


def test_a_later_slot_does_not_overtake_in_a_lane_whose_tasks_have_locks(project):
    project.define(LANE.replace('daily_at("03:00")', "every_minute().without_overlapping()"))
    project.spawn("run")
    project.lingering()
    project.tick("03:01")
    assert (marks(project), project.runs("second")[-1].cause) == ([], "still_waiting")


def test_a_lanes_wait_is_not_alerted_when_its_turn_has_come(alerted, webhook):
    project = alerted
    slow_hook = '.before(lambda: mark("pid 0") or wait_for("never"))'
    project.define(LANE.replace('name("second")', f'name("second"){slow_hook}'))
    project.spawn("run")
    project.lingering()
    project.set_time("03:10")
    project.release()
    project.lingering(2)
    with project.store.write() as tx:
        runs.renew(tx, [run.id for run in runs.live(tx)])
    project.tick()
    assert webhook.titles() == []


LOSES_AN_ANSWER = """
from scheduler_core.errors import StoreError
from scheduler_core.store import database, runs

def write(store, really=database.Store.write):
    with really(store) as tx:
        yield tx
        has_new = any(run.waits_for == "start" and run.due_at.second == {} for run in runs.live(tx))
    if has_new and not (HERE / "lost").exists():
        (HERE / "lost").touch()
        raise StoreError("The connection broke.") from DBAPIError("", (), OSError(), False, True)

from contextlib import contextmanager
from sqlalchemy.exc import DBAPIError
database.Store.write = contextmanager(write)
"""


@pytest.mark.parametrize(("frequency", "second"), [("hourly", 0), ("every_thirty_seconds", 30)])
def test_a_tick_starts_its_runs_although_a_commit_was_never_answered(project, frequency, second):
    task = f'schedule.exec("true").name("a").{frequency}().without_overlapping()'
    project.define(LOSES_AN_ANSWER.format(second) + task)
    project.hold_time("03:00:29")
    tick = project.spawn("run")
    wait_until(lambda: project.statuses()[-1:] == ["succeeded"])
    project.set_time("03:00:30")
    tick.wait()
    assert (project.folder / "lost").exists()
    last = project.runs()[-1]
    assert (last.slot.second, last.status) == (second, "succeeded")


def test_an_interrupt_holds_a_tick_that_is_still_asking_conditions(project):
    project.define('schedule.call(mark, "ran").name("a").hourly().when(lambda: linger() or True)')
    tick = project.spawn("run")
    project.lingering()
    project.cli("interrupt", "--wait")
    project.release()
    assert (tick.wait(), marks(project), waits(project, "a")) == (0, [], ["tick"])


def test_a_retry_waits_out_a_switch_for_an_hour_and_then_fails(project):
    project.define('schedule.exec("exit 3").name("a").daily_at("03:00").retry(1, "10m")')
    tick = project.spawn("run")
    wait_until(lambda: waits(project, "a") == ["retry"])
    project.cli("disable", "a")
    project.clock.skip(600)
    assert (tick.wait(), waits(project, "a")) == (0, ["switch"])
    project.tick("04:20")
    (run,) = project.runs()
    assert (run.status, run.attempt) == ("failed", 1)
    assert run.reason == "exit code 3, and its next attempt could not start within 1 h"


def test_a_run_is_not_lost_with_its_supervisor_during_its_before_hooks(project):
    project.define("""
        task = schedule.call(mark, "ran").name("a").daily_at("03:00").without_overlapping()
        task.before(linger)
    """)
    tick = project.spawn("run")
    project.lingering()
    kill(tick)
    project.release()
    project.tick("03:01")
    assert (marks(project), project.statuses(), project.locks()) == (["ran"], ["succeeded"], [])


def test_a_supervisor_that_dies_at_the_gate_leaves_a_lost_run_and_an_alert(each_database, webhook):
    project = each_database
    project.env["SCHEDULE_NOTIFY"] = webhook.url()
    project.define("""
        from scheduler_core.runner.spawn import Child

        if not (HERE / "go").exists():
            Child.release = lambda *_: os.kill(os.getpid(), 9)
        schedule.exec("echo ran >> ledger").name("a").daily_at("03:00")
    """)
    project.tick(code=-9)
    project.release()
    wait_until(lambda: not is_alive(int(project.runs()[0].process.split("/")[1])))
    project.tick("03:01")
    assert (marks(project), project.statuses()) == ([], ["lost"])
    assert webhook.titles() == ["a was lost"]


def test_the_cap_counts_all_ticks_and_a_next_slot_supersedes_one_that_waits(each_database, webhook):
    project = each_database
    project.env |= {**ONE_PLACE, "SCHEDULE_NOTIFY": webhook.url()}
    project.define(f"""{HOG}
schedule.call(mark, "rare").name("rare").daily_at("03:02")
schedule.call(mark, "often").name("often").cron("1,2 3 * * *").without_overlapping()
    """)
    project.spawn("run")
    project.lingering()
    project.set_time("03:01")
    second = project.spawn("run")
    wait_until(lambda: waits(project, "often") == ["place"])
    project.set_time("03:02")
    third = project.spawn("run")
    # The newest tick has taken over, so ticks do not pile up either.
    assert second.wait() == 0
    assert [run.cause or run.waits_for for run in project.runs("often")] == ["superseded", "place"]
    assert project.locks() == []
    wait_until(lambda: webhook.titles() == ["often was missed"])
    project.set_time("03:08")
    last = project.spawn("run")
    wait_until(lambda: len(webhook.titles()) == 2)
    assert "rare has been waiting for a free place" in webhook.taken()[1]["message"]
    findings = {each["code"]: each["message"] for each in project.json("doctor", code=1)}
    assert findings["places_full"].endswith("The places are taken by hog.")
    project.release()
    assert (third.wait(), last.wait()) == (0, 0)
    # The slot of 03:02 has the position of the one that it superseded.
    assert marks(project) == ["often", "rare"]


def test_another_host_with_a_free_place_takes_a_run_unless_a_condition_says_no(project):
    project.env |= ONE_PLACE
    project.define(f"""{HOG}
with schedule.group().daily_at("03:00"):
    schedule.call(mark, "any").name("any").when(lambda: True)
    schedule.call(mark, "tied").name("tied").when(lambda: os.environ["SCHEDULE_HOST"] == "web-1")
    schedule.call(mark, "each").name("each").on_every_server().when(lambda: True)
    """)
    tick = project.spawn("run")
    pid = project.lingering()
    wait_until(lambda: len(project.runs()) == 4)
    kill(tick)
    project.tick("03:01", env=ELSEWHERE)
    assert marks(project) == ["any"]
    finish(project, pid)
    project.tick("03:02")
    assert sorted(marks(project)) == ["any", "each", "tied"]


def test_a_run_that_no_tick_can_take_is_missed_after_an_hour(alerted, webhook):
    project = alerted
    project.define(LANE)
    tick = project.spawn("run")
    pid = project.lingering()
    kill(tick)
    finish(project, pid)
    project.define(LANE.replace('"second"', '"other"').replace("03:00", "09:00"))
    ticks(project, "03:01", "04:02", "04:03")
    assert marks(project) == ["third"]
    assert [(run.status, run.cause) for run in project.runs("second")] == [("missed", "not_taken")]
    assert "second missed 1 slot" in str(webhook.taken())


def test_a_task_that_hangs_each_time_stops_at_max_instances_and_is_alerted(alerted, webhook):
    project = alerted
    project.define("""
        hang = "until [ -e go ]; do sleep 0.5; done"
        schedule.exec(hang).name("hangs").every_minute().run_in_background()
        schedule.exec(hang).name("two").every_minute().run_in_background().max_instances(2)
    """)
    ticks(project, *minutes("03:00", 12))
    wait_until(lambda: project.statuses("hangs") == ["running"] * 10 + ["skipped"] * 2)
    assert project.statuses("two").count("running") == 2
    assert project.runs("hangs")[-1].cause == "max_instances"
    assert webhook.titles() == ["two is skipped", "hangs is skipped"]


def test_a_new_task_that_hangs_with_its_lock_is_alerted(alerted, webhook):
    project = alerted
    project.define('schedule.call(linger).name("a").every_minute().without_overlapping()')
    project.spawn("run")
    project.lingering()
    ticks(project, "03:01", "03:02", "03:03", "03:04", "03:05", "03:06", "03:07")
    assert webhook.titles() == ["a is running far longer than usual"]


@pytest.mark.parametrize(
    ("on", "off"), [(["pause"], ["resume"]), (["down"], None), (["disable", "second"], None)]
)
def test_a_switch_skips_the_slot_of_a_run_that_waits(project, on, off):
    project.define(LANE.replace('name("third")', 'name("third").even_when_paused()'))
    tick = project.spawn("run")
    project.lingering()
    project.cli(*on)
    if off:
        project.cli(*off)
    project.release()
    assert tick.wait() == 0
    assert project.statuses("second") == ["skipped"]
    assert marks(project) == ([] if on == ["down"] else ["third"])


def test_the_last_check_before_the_gate_reads_the_switches(each_database):
    project = each_database
    project.define("""
        task = schedule.call(mark, "ran").name("a").daily_at("03:00").without_overlapping()
        task.before(linger)
    """)
    tick = project.spawn("run")
    project.lingering()
    project.cli("pause")
    project.release()
    assert tick.wait() == 0
    assert (marks(project), project.runs()[0].cause, project.locks()) == ([], "paused", [])


def test_an_interrupt_leaves_what_waits_to_the_next_tick(project):
    project.define(LANE)
    tick = project.spawn("run")
    project.lingering()
    interrupt = project.spawn("interrupt", "--wait")
    wait_until(lambda: not project.runs("second")[0].supervisor)
    project.release()
    assert (tick.wait(), interrupt.wait(), marks(project)) == (0, 0, [])
    project.define(LANE.replace('mark, "second"', 'mark, "new code"'))
    project.tick("03:01")
    assert marks(project) == ["new code", "third"]


def test_a_run_that_waits_to_retry_holds_no_place_and_outlives_its_supervisor(project):
    project.env |= ONE_PLACE
    project.define("""
        attempt = 'echo "try $SCHEDULE_ATTEMPT"; [ $SCHEDULE_ATTEMPT = 2 ]'
        flaky = schedule.exec(attempt).name("flaky").daily_at("03:00").retry(1, "10m")
        flaky.without_overlapping().send_output_to("out").before(lambda: mark("before"))
        schedule.call(mark, "other").name("other").daily_at("03:00")
    """)
    tick = project.spawn("run")
    wait_until(lambda: project.statuses("other") == ["succeeded"])
    os.kill(tick.pid, signal.SIGKILL)
    tick.wait()
    project.tick("03:05")
    assert (waits(project, "flaky"), len(project.locks())) == (["tick"], 1)
    project.tick("03:11", env=ELSEWHERE)
    (run,) = project.runs("flaky")
    assert (run.status, run.attempts, run.slot) == ("succeeded", ["exit code 1"], instant("03:00"))
    assert project.output(run).splitlines()[::2] == ["try 1", "try 2"]
    assert (project.folder / "out").read_text() == "try 1\ntry 2\n"
    assert (marks(project), project.locks()) == (["before", "other"], [])


def test_a_waiting_run_with_no_supervisor_can_be_stopped_and_gets_its_hooks(project):
    project.define(LANE.replace('name("second")', 'name("second").after(lambda: mark("after"))'))
    tick = project.spawn("run")
    pid = project.lingering()
    kill(tick)
    assert "waits for its turn in the lane default" in project.cli("why", "second").stdout
    project.cli("stop", "second")
    finish(project, pid)
    project.tick("03:01")
    assert (project.statuses("second"), sorted(marks(project))) == (["stopped"], ["after", "third"])
