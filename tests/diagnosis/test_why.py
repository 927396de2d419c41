import os
import shlex
import signal
from datetime import timedelta

import pytest

from scheduler_core.actions import switches
from scheduler_core.actions.stop import stop_task
from scheduler_core.actions.switch_verbs import VERBS
from scheduler_core.diagnosis.why import explain
from scheduler_core.scheduling.retention import prune_all
from scheduler_core.store.models import Actor
from tests.support.project import instant
from tests.support.ticking import minutes, ticks
from tests.support.waiting import is_alive, wait_until

OPS = Actor("ops", "cli")
HOURLY = 'schedule.exec("true").name("report").hourly()'
EVERY_MINUTE = 'schedule.exec("true").name("report").every_minute()'


@pytest.fixture
def why(project, engine_of):
    return lambda name="report", at=None: explain(engine_of(project), name, at and instant(at))


def test_cron_never_ticked(project):
    project.define(HOURLY)
    (answer,) = project.json("why", "report")
    assert answer["cause"] == "never_ticked"
    assert answer["sentence"] == (
        "2027-03-01 03:00 UTC has not started: no tick is recorded for the environment production."
    )
    assert answer["fix"]["command"] == "flask schedule crontab install"


def test_stopped_ticks_are_the_answer_even_if_the_latest_slot_ran(project, why):
    project.define(HOURLY)
    ticks(project, "03:00")
    project.set_time("03:30")
    assert why().cause == "ticks_stopped"
    assert project.json("why", "report")[0]["cause"] == "cron_stopped"
    assert why(at="03:00").cause == "succeeded"
    project.set_time("04:30")
    assert why(at="04:00").sentence.startswith(
        "2027-03-01 04:00 UTC did not start: no recent tick is recorded; the last tick was on web-1"
    )


def test_a_cron_that_comes_every_quarter_hour_is_not_called_stopped(project, why):
    project.define(EVERY_MINUTE)
    ticks(project, *minutes("03:00", 3, every=15))
    project.set_time("03:40")
    assert why().cause == "ticks_rare"
    assert "at least 15 min apart" in why().sentence


def test_not_due_names_the_zone_and_the_nearest_slots(project):
    project.define('schedule.exec("true").name("report").daily_at("03:00").timezone("Asia/Tokyo")')
    said = project.cli("why", "report", "--at", "03:00").stdout
    assert "not due at 2027-03-01 03:00 UTC: it goes by Asia/Tokyo" in said
    assert "2027-03-01 03:00 JST and 2027-03-02 03:00 JST" in said
    assert "not a date and time" in project.cli("why", "report", "--at", "x", code=2).stderr


def test_each_outcome_and_skip_has_its_own_cause(each_database, engine_of):
    each_database.define("""
        schedule.defaults().hourly()
        schedule.exec("true").name("succeeded")
        schedule.exec("exit 3").name("failed")
        schedule.exec("sleep 60").name("timed_out").timeout("50ms")
        schedule.exec("true").name("environment").environments("staging")
        schedule.exec("true").name("condition").when(lambda: False)
        schedule.exec("true").name("condition_error").skip(lambda: 1 / 0)
        schedule.command("no-such-command").name("invalid")
    """)
    ticks(each_database, "03:00")
    engine = engine_of(each_database)
    for name, words in {
        "succeeded": "ran on web-1 and succeeded",
        "failed": "exit code 3",
        "timed_out": "timed out after 50 ms",
        "environment": "runs only in staging, and this is production",
        "condition": "its when() condition was false",
        "condition_error": "ZeroDivisionError",
        "invalid": "no-such-command",
    }.items():
        answer = explain(engine, name)
        assert (answer.cause, answer.run.name, answer.slot) == (name, name, instant("03:00"))
        assert words in answer.sentence
        assert answer.fix.advice
    failure = explain(engine, "failed", instant("03:00:40"))
    assert (failure.fix.action, failure.fix.run_id) == ("logs", failure.run.id)


def test_a_task_with_no_sound_times_is_invalid_at_any_time(project, why):
    project.define('schedule.exec("true").name("report").weekends()')
    assert why().cause == why(at="01:00").cause == "invalid"
    assert "app.py:" in why().fix.advice


@pytest.mark.parametrize(
    ("kind", "action"), [("disabled", "enable"), ("paused", "resume"), ("maintenance", "up")]
)
def test_a_switch_is_explained_with_who_why_and_until_when(project, engine_of, why, kind, action):
    project.define(HOURLY)
    ticks(project, "03:00")
    two_hours = timedelta(hours=2)
    verb = next(verb for verb in VERBS.values() if verb.kind == kind and verb.turns_on)
    switches.set_switch(
        engine_of(project), verb, OPS, name="report", reason="stock-take", duration=two_hours
    )
    assert (why().cause, why().fix.action) == (kind, action)
    assert "will be skipped" in why(at="05:00").sentence
    ticks(project, "04:00")
    assert "04:00 UTC was skipped" in why().sentence
    assert "by ops: stock-take" in why().sentence
    assert "until 2027-03-01 05:00" in why().sentence
    project.set_time("05:30")
    assert (why(at="04:00").cause, why(at="04:00").fix.action) == (kind, "test-run")


def test_the_fix_is_a_command_that_works_whatever_the_name(project, engine_of, why):
    name = "-x $(touch owned) 'گزارش'/1"
    project.define(f'schedule.exec("true").name({name!r}).hourly()')
    switches.set_switch(engine_of(project), VERBS["disable"], OPS, name=name)
    project.cli(*shlex.split(why(name).fix.command)[2:])
    assert why(name).cause == "never_ticked"


def test_a_lock_is_followed_from_its_living_holder_to_its_loss(project, why):
    project.define('schedule.call(linger).name("report").every_minute().without_overlapping()')
    tick = project.spawn("run", env={"SCHEDULE_HOST": "web-2"})
    pid = project.lingering()
    ticks(project, "03:01")
    assert why(at="03:00").cause == "running"
    alive = why()
    assert "03:01 UTC was skipped: run 1 on web-2 has held the lock for" in alive.sentence
    assert alive.sentence.endswith("and is still alive.")
    assert (alive.cause, alive.fix.action, alive.fix.run_id) == ("locked", "stop", 1)

    tick.kill()
    tick.wait()
    os.kill(pid, signal.SIGKILL)
    wait_until(lambda: not is_alive(pid))
    assert (why().fix.action, why().fix.run_id) == ("clear-lock", 1)
    assert why(at="03:00").cause == "lost"

    project.release()
    ticks(project, "03:02")
    assert "was lost on web-2" in why(at="03:00").sentence
    assert "no longer does" in why(at="03:01").sentence


def test_a_run_waits_for_its_lane_and_is_stopped(project, engine_of, why):
    project.define("""
        schedule.call(linger).name("first").hourly().in_sequence("night")
        schedule.exec("true").name("report").hourly().in_sequence("night")
    """)
    tick = project.spawn("run")
    project.lingering()
    assert "lane night" in why().sentence
    stop_task(engine_of(project), "first", OPS)
    tick.wait()
    assert (why("first").cause, "stopped by ops" in why("first").sentence) == ("stopped", True)


def test_it_ran_on_another_host(project, why):
    project.define(HOURLY)
    ticks(project, "03:00", hosts=("web-2", "web-1"))
    assert why().cause == "ran_elsewhere"
    assert "web-2" in why().sentence


def test_a_slot_is_pending_then_missed_then_folded_with_others(each_database, engine_of):
    each_database.define(EVERY_MINUTE)
    ticks(each_database, "03:00", "03:20")
    engine = engine_of(each_database)
    assert explain(engine, "report", instant("03:18")).cause == "pending"
    folded = explain(engine, "report", instant("03:07"))
    assert (folded.cause, folded.slot) == ("missed", instant("03:07"))
    assert "15 slots in a row" in folded.evidence[1]
    each_database.set_time("03:21:01")
    assert explain(engine, "report", instant("03:16")).cause == "missed"
    assert explain(engine, "report").slot == instant("03:20")
    assert explain(engine, "report", instant("03:22")).cause == "upcoming"


def test_a_slot_before_the_task_existed_is_not_a_miss(project, why):
    ticks(project, "03:10")
    project.define(HOURLY)
    assert why().cause == "not_registered"
    ticks(project, "03:11")
    assert why(at="03:00").cause == "before_defined"
    assert why().cause == "not_due"


def test_a_run_under_an_earlier_schedule_is_still_found(project, why):
    project.define(HOURLY)
    ticks(project, "03:00")
    project.define(HOURLY.replace("hourly()", "hourly_at(30)"))
    assert why(at="03:00").cause == "succeeded"


def test_pruned_history_is_not_called_a_miss(project, engine_of, why):
    project.env["SCHEDULE_KEEP_RUNS"] = "1"
    project.define(HOURLY)
    ticks(project, "03:00", "04:00", "04:10")
    prune_all(engine_of(project))
    assert why(at="03:00").cause == "pruned"


def test_on_every_server_explains_the_worst_host_and_lists_all(project, why):
    project.define("""
        schedule.exec('test "$SCHEDULE_HOST" = web-1').name("report").hourly().on_every_server()
    """)
    ticks(project, "03:00", hosts=("web-1", "web-2"))
    assert (why().cause, why().run.host) == ("failed", "web-2")
    assert any(line.startswith("On web-1:") and "succeeded" in line for line in why().evidence)
    ticks(project, "03:59", hosts=("web-1", "web-2"))
    ticks(project, "04:00", "04:01", "04:02", "04:03")
    assert why().cause == "ticks_stopped"
    assert "web-2" in why().sentence


def test_a_sub_minute_task_is_asked_about_by_the_second(project, why):
    project.define('schedule.exec("true").name("report").every_thirty_seconds()')
    ticks(project, "02:59:59", "03:00:31")
    assert (why(at="03:00:45").cause, why(at="03:00:45").slot) == ("succeeded", instant("03:00:30"))
    assert why(at="03:00:10").cause == "pending"


def test_an_on_demand_task_answers_with_its_test_run(project, why):
    project.define('schedule.exec("exit 4").name("report").on_demand()')
    assert (why().cause, why().fix.action) == ("on_demand", "test-run")
    project.cli("test", "report", code=1)
    assert (why().cause, why().slot) == ("failed", None)


def test_a_removed_task_differs_from_a_misspelt_one(project, why):
    project.define(HOURLY)
    ticks(project, "03:00")
    assert "Did you mean 'report'?" in project.cli("why", "reprot", code=1).stderr
    project.define("")
    assert why().cause == "removed"
