"""Tasks that run more often than once a minute."""

from datetime import timedelta
from types import SimpleNamespace

import psutil

from scheduler_core.errors import StoreError
from scheduler_core.scheduling.sub_minute import SubMinuteLoop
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
    project.hold_time("03:00:58")
    ticks = [
        project.spawn("run", "--minute", instant(minute).isoformat(), env={"SCHEDULE_HOST": host})
        for minute in ("03:00", "03:01")
        for host in ("web-1", "web-2")
    ]
    wait_until(lambda: project.hosts() == ["web-1", "web-2"])
    # A tick that is early has booted once it has forked a child for the Python task.
    wait_until(lambda: all(psutil.Process(tick.pid).children() for tick in ticks[2:]))
    project.clock.set(instant("03:00:58"), until=instant("03:01:02"))
    wait_until(lambda: instant("03:01:02").isoformat() in project.ledger())
    project.cli("interrupt")
    project.set_time("03:01:03")
    assert [tick.wait(60) for tick in ticks] == [0] * 4
    slots = sorted(project.ledger())
    first = instant(slots[0][:19])
    assert first <= instant("03:00:58")
    assert slots == [(first + timedelta(seconds=n)).isoformat() for n in range(len(slots))]
    assert {run.started_at >= run.slot for run in project.runs()} == {True}
    others = sorted(seconds(project, "other"))
    assert others[-3:] == ["00:58", "01:00", "01:02"]
    assert others[:-3] in ([], ["00:56"], ["00:54", "00:56"])


def test_a_long_run_of_an_every_second_task_delays_nothing(project):
    project.define("""
        schedule.call(linger).name("slow").every_second()
        schedule.exec("true").name("quick").every_second()
    """)
    project.hold_time("03:00")
    tick = project.spawn("run", "--minute", instant("03:00").isoformat())
    for second in range(6):
        project.hold_time(f"03:00:0{second}")
        project.lingering(second + 1)
    wait_until(lambda: seconds(project, "quick") == [f"00:0{n}" for n in range(6)])
    assert project.statuses("slow") == ["running"] * 6
    project.cli("interrupt")
    project.set_time("03:00:06")
    project.release()
    assert tick.wait() == 0


def test_a_tick_in_mid_minute_starts_no_burst_and_ends_with_the_minute(project):
    project.define('schedule.exec("true").every_ten_seconds()')
    project.hold_time("03:00:50")
    project.tick()
    assert seconds(project) == ["00:50"]
    project.hold_time("03:06:50")
    project.tick()
    assert [run.slot for run in project.runs() if run.status == "missed"] == [instant("03:01")]


def test_interrupt_waits_for_live_runs_and_the_rest_of_the_minute_is_no_miss(project):
    project.define('schedule.call(linger).name("t").every_thirty_seconds()')
    project.hold_time("03:00:29")
    tick = project.spawn("run")
    project.lingering()
    waiting = project.spawn("interrupt", "--wait")
    assert "nothing more" in waiting.stdout.readline()
    assert "Waiting for t" in waiting.stdout.readline()
    assert waiting.poll() is None
    project.set_time("03:00:29")
    project.release()
    assert (waiting.wait(), tick.wait()) == (0, 0)
    project.tick("03:06:30")
    assert [(run.status, run.cause) for run in project.runs()[:3]] == [
        ("succeeded", None),
        ("skipped", "interrupted"),
        ("missed", "no_tick"),
    ]


def test_under_cron_a_loop_covers_the_seconds_that_the_next_tick_needs_to_boot(project):
    project.define("""
        from datetime import timedelta
        from scheduler_core.system.processes import own_age

        schedule.exec("true").every_second()
        if schedule.clock.now().hour == 3:
            # As if cron had started this process one second into the minute.
            start = schedule.clock.now().replace(second=1, microsecond=0)
            schedule.clock.set(start + timedelta(seconds=own_age()))
    """)
    project.hold_time("02:59:59")
    project.tick()
    project.set_time("03:00")
    tick = project.spawn("run")
    wait_until(lambda: any(second.startswith("00:") for second in seconds(project)))
    project.hold_time("03:01:01")
    wait_until(lambda: {"01:00", "01:01"} <= set(seconds(project)))
    project.hold_time("03:01:30")
    assert tick.wait(60) == 0


def test_a_loop_gives_the_runs_their_turn_after_each_slow_failure(project, monkeypatch):
    project.define('schedule.exec("true").every_thirty_seconds()')
    project.hold_time("03:00")
    engine = project.load_app().extensions["scheduler"].engine()
    minute, tries = instant("03:00"), []
    loop = SubMinuteLoop(
        engine, list(engine.tasks), minute=minute, started=minute, skew=timedelta(), follows_cron=0
    )
    loop.take_due()

    def time_out(store):
        tries.append(engine.clock.now())
        project.hold_time(f"03:00:{5 + 5 * len(tries)}")
        raise StoreError("The database does not answer.")

    monkeypatch.setattr(type(engine.store), "read", time_out)
    steps = loop.run(SimpleNamespace(is_shutting_down=False), None)
    next(steps)
    project.hold_time("03:00:05")
    next(steps)
    assert tries == [instant("03:00:05")]
