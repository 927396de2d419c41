from datetime import timedelta

from tests.support.project import instant
from tests.support.waiting import wait_until


def seconds(project, name=None):
    return [f"{run.slot:%M:%S}" for run in project.runs(name) if run.succeeded]


def test_two_hosts_lose_and_double_no_slot_across_the_minutes_edge(each_database):
    project = each_database
    project.define("""
        schedule.exec('echo "$SCHEDULE_SLOT" >> ledger').name("t").every_second()
        schedule.call(lambda: None).name("other").every_two_seconds()
    """)
    project.cli("migrate")
    project.set_time("03:00:50")
    ticks = [
        project.spawn("run", "--minute", instant(minute).isoformat(), env={"SCHEDULE_HOST": host})
        for minute in ("03:00", "03:01")
        for host in ("web-1", "web-2")
    ]
    wait_until(lambda: instant("03:01:02").isoformat() in project.ledger())
    project.cli("interrupt")
    assert [tick.wait() for tick in ticks] == [0] * 4
    slots = sorted(project.ledger())
    first = instant(slots[0][:19])
    assert first < instant("03:01")
    assert slots == [(first + timedelta(seconds=n)).isoformat() for n in range(len(slots))]
    assert all(run.started_at >= run.slot for run in project.runs())
    assert all(run.slot.second % 2 == 0 for run in project.runs("other"))


def test_a_long_run_of_an_every_second_task_delays_nothing(project):
    project.define("""
        schedule.call(linger).name("slow").every_second()
        schedule.exec("true").name("quick").every_second()
    """)
    tick = project.spawn("run")
    project.lingering(6)
    assert set(project.statuses("slow")) <= {"running", "queued"}
    wait_until(lambda: len(seconds(project, "quick")) >= 6)
    project.cli("interrupt")
    project.release()
    assert tick.wait() == 0


def test_a_tick_in_mid_minute_starts_no_burst_and_ends_with_the_minute(project):
    project.define('schedule.exec("true").every_ten_seconds()')
    project.cli("migrate")
    project.set_time("03:00:50")
    project.tick()
    assert seconds(project) == ["00:50"]
    project.tick("03:05:59")
    assert "missed" not in project.statuses()


def test_interrupt_waits_for_live_runs_and_the_rest_of_the_minute_is_no_miss(project):
    project.define('schedule.call(linger).name("t").every_thirty_seconds()')
    tick = project.spawn("run")
    project.lingering()
    waiting = project.spawn("interrupt", "--wait")
    assert "nothing more" in waiting.stdout.readline()
    assert "Waiting for t" in waiting.stdout.readline()
    assert waiting.poll() is None
    project.release()
    assert (waiting.wait(), tick.wait()) == (0, 0)
    project.tick("03:06:50")
    assert [(run.status, run.cause) for run in project.runs()[:3]] == [
        ("succeeded", None),
        ("skipped", "interrupted"),
        ("missed", None),
    ]


def test_under_cron_a_loop_covers_the_seconds_that_the_next_tick_needs_to_boot(project):
    project.define('schedule.exec("true").every_second()')
    project.tick("02:59:59")
    project.set_time("03:00:01")
    tick = project.spawn("run")
    wait_until(lambda: any(second.startswith("00:") for second in seconds(project)))
    project.set_time("03:00:59")
    assert tick.wait() == 0
    assert {"01:00", "01:01"} <= set(seconds(project))
