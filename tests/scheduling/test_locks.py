"""A lock is held while its run lives, and no longer."""

import os
import signal
from pathlib import Path

import pytest

from scheduler_core.store import runs
from tests.support.project import instant
from tests.support.waiting import is_alive, wait_until

SLOW = 'schedule.call(linger).name("slow").every_minute().without_overlapping()'


def kill(process):
    process.kill()
    process.wait()


def kill_task(pid):
    os.kill(pid, signal.SIGKILL)
    wait_until(lambda: not is_alive(pid))


def move_to_another_machine(project):
    """Nothing of the live run can be seen from here any more, as if it ran elsewhere."""
    with project.store.write() as tx:
        (run,) = runs.live(tx)
        runs.change(tx, {run.id: {"supervisor": "elsewhere/7/1", "process": "elsewhere/8/1"}})


def test_a_live_run_makes_the_next_slot_skip_and_names_itself(each_database):
    project = each_database
    project.define(SLOW)
    first = project.spawn("run")
    project.lingering()
    project.tick("03:01")
    project.release()
    assert first.wait() == 0
    ran, skipped = project.runs()
    assert (ran.status, skipped.status) == ("succeeded", "skipped")
    assert skipped.reason == f"run {ran.id} on web-1 holds the lock"
    assert project.locks() == []


def test_the_next_tick_frees_a_dead_runs_lock_and_runs_the_task(each_database):
    project = each_database
    project.define(SLOW + '.on_failure(lambda run: mark("hook", run.status))')
    first = project.spawn("run")
    pid = project.lingering()
    kill(first)
    kill_task(pid)
    spool = Path(project.runs()[0].spool)
    assert spool.exists()
    project.release()
    project.tick("03:01")
    assert project.statuses() == ["lost", "succeeded"]
    assert project.ledger().count("hook lost") == 1
    assert project.locks() == []
    assert list(spool.parent.iterdir()) == []


def test_a_task_that_outlives_its_supervisor_keeps_its_lock_and_its_output(each_database):
    project = each_database
    project.define("""
        @schedule.task().name("slow").every_minute().without_overlapping()
        def slow():
            linger()
            print("after the supervisor died")
    """)
    first = project.spawn("run")
    pid = project.lingering()
    kill(first)
    for minute in ("03:01", "03:04", "03:05"):
        project.tick(minute)
    assert project.statuses() == ["running", "skipped", "skipped", "skipped"]
    assert project.runs()[0].heartbeat_at >= instant("03:05")
    project.release()
    wait_until(lambda: not is_alive(pid))
    wait_until(lambda: os.path.getsize(project.runs()[0].spool))
    project.tick("03:06")
    lost = project.runs()[0]
    assert (lost.status, lost.exit_code) == ("lost", None)
    assert (
        project.cli("logs", "slow", "--run", str(lost.id)).stdout == "after the supervisor died\n"
    )


@pytest.mark.parametrize("how", ["timed_out", "stopped"])
def test_later_ticks_enforce_timeout_and_stop_on_an_orphaned_run(project, how):
    project.define(SLOW.replace("every_minute", "hourly") + '.timeout("90s")')
    first = project.spawn("run")
    pid = project.lingering()
    kill(first)
    if how == "stopped":
        stopping = project.spawn("stop", "slow")
        wait_until(lambda: project.runs()[0].stop_requested_by)
        project.tick("03:01")
        assert stopping.wait() == 0
    else:
        # The time of day alone ends nothing, as it also jumps when a host wakes from sleep.
        project.tick("03:02")
        assert is_alive(pid)
        project.clock.skip(120)
        project.tick("03:03")
    assert not is_alive(pid)
    assert (project.statuses(), project.locks()) == ([how], [])


def test_a_process_left_in_the_background_holds_the_lock(project):
    project.define("""
        script = "(echo pid 0 >> ledger; until [ -e go ]; do sleep 0.05; done; echo late) &"
        schedule.exec(script).name("slow").every_minute().without_overlapping()
    """)
    first = project.spawn("run")
    project.lingering()
    project.tick("03:01")
    project.release()
    assert first.wait() == 0
    assert project.statuses() == ["succeeded", "skipped"]
    assert project.cli("logs", "slow").stdout == "late\n"


def test_a_silent_hosts_lock_goes_after_two_ticks_saw_it_lapsed(each_database):
    project = each_database
    project.define(SLOW)
    first = project.spawn("run")
    project.lingering()
    kill(first)
    project.release()
    move_to_another_machine(project)
    for minute in ("03:02:00", "03:03:00", "03:03:20"):
        project.tick(minute)
        assert project.statuses()[0] == "running"
    project.tick("03:04:20")
    assert project.statuses() == ["lost", "skipped", "skipped", "succeeded"]


def test_a_catch_up_after_a_power_loss_waits_for_the_dead_runs_lock(project):
    project.define(SLOW.replace("every_minute()", "hourly().catch_up()"))
    first = project.spawn("run")
    project.lingering()
    kill(first)
    project.release()
    move_to_another_machine(project)
    project.tick("09:20")
    project.tick("09:21")
    assert project.statuses() == ["lost", "missed", "succeeded"]
    assert project.runs()[-1].slot == instant("09:00")


def test_a_supervisor_whose_lock_was_taken_stops_its_run_and_spares_the_new_lock(each_database):
    project = each_database
    project.define(SLOW)
    first = project.spawn("run")
    old_pid = project.lingering()
    with project.store.write():
        first.send_signal(signal.SIGSTOP)
    move_to_another_machine(project)
    project.tick("03:03:00")
    project.set_time("03:04:20")
    project.spawn("run")
    project.lingering(2)
    first.send_signal(signal.SIGCONT)
    assert first.wait() == 0
    assert not is_alive(old_pid)
    assert project.statuses() == ["lost", "skipped", "running"]
    assert [lock.run.status for lock in project.locks()] == ["running"]


def test_a_stalled_supervisors_living_run_keeps_its_lock(project):
    project.define(SLOW)
    first = project.spawn("run")
    project.lingering()
    with project.store.write():
        first.send_signal(signal.SIGSTOP)
    for minute in ("03:03", "03:04", "03:05"):
        project.tick(minute)
    first.send_signal(signal.SIGCONT)
    project.release()
    assert first.wait() == 0
    assert project.statuses() == ["succeeded", "skipped", "skipped", "skipped"]


def test_a_supervisor_renews_its_lease(project):
    project.define(SLOW)
    project.spawn("test", "slow")
    project.lingering()
    first = project.runs()[0].heartbeat_at
    project.skip_minutes(1, until=lambda: project.runs()[0].heartbeat_at > first)
    assert project.statuses() == ["running"]


def test_a_fixed_expiry_hands_the_lock_on_and_only_its_owner_releases_it(each_database):
    project = each_database
    project.define("""
        @schedule.task().name("slow").every_minute().without_overlapping(2)
        def slow():
            mark("pid", os.getpid())
            wait_for(os.environ["SCHEDULE_SLOT"][14:16])
    """)
    first = project.spawn("run")
    project.lingering()
    project.set_time("03:03")
    project.spawn("run")
    project.lingering(2)
    project.release("00")
    assert first.wait() == 0
    assert project.statuses() == ["succeeded", "running"]
    assert [lock.run.slot for lock in project.locks()] == [instant("03:03")]


def test_a_reused_pid_is_not_taken_for_the_run(project):
    project.define(SLOW)
    first = project.spawn("run")
    pid = project.lingering()
    kill(first)
    with project.store.write() as tx:
        (run,) = runs.live(tx)
        machine = run.process.split("/")[0]
        changes = {"supervisor": f"{machine}/{os.getpid()}/1", "process": f"{machine}/{pid}/1"}
        runs.change(tx, {run.id: changes})
    project.define("")
    project.tick("03:01")
    assert project.statuses() == ["lost"]
    assert is_alive(pid)


def test_clear_cache_needs_force_for_a_live_holder_only(project):
    project.define(SLOW)
    first = project.spawn("run")
    project.lingering()
    assert "--force" in project.cli("clear-cache", code=1).stderr
    assert [task["locked"] for task in project.json("list")] == [True]
    assert len(project.locks()) == 1
    project.cli("clear-cache", "slow", "--force")
    assert project.locks() == []
    project.set_time("03:01")
    second = project.spawn("run")
    pid = project.lingering(2)
    kill(second)
    kill_task(pid)
    assert "Freed the lock of slow" in project.cli("clear-cache").stdout
    assert first.poll() is None


def test_a_test_run_respects_the_lock_but_not_switches_or_conditions(project):
    project.define(SLOW + ".when(lambda: False)")
    project.cli("down")
    project.cli("disable", "slow")
    first = project.spawn("test", "slow")
    project.lingering()
    assert "holds the lock" in project.cli("test", "slow", code=1).stderr
    project.release()
    assert first.wait() == 0
    assert [(run.trigger, bool(run.requested_by)) for run in project.runs()] == [
        ("manual", True)
    ] * 2
