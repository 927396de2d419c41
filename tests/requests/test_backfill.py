import os
import signal
from itertools import pairwise

import pytest

from scheduler_core.actions.backfill import Range, cancel_backfill, preview_backfill, start_backfill
from scheduler_core.diagnosis.why import explain
from scheduler_core.errors import SchedulerError
from scheduler_core.status.backfills import find_backfill
from scheduler_core.store.models import Actor
from tests.support.project import instant
from tests.support.ticking import minutes, ticks
from tests.support.waiting import wait_until

OPS = Actor("ops", "cli")
WORK = """
    from scheduler_core import current_run

    def work():
        mark(current_run.trigger, f"{current_run.slot:%H:%M}")
        if (HERE / f"hold {current_run.slot:%H:%M}").exists():
            linger()

    task = schedule.call(work).name("t")
"""


@pytest.fixture
def engine_of(app_of):
    def load(project, chain):
        project.define(f"{WORK}\n    task.{chain}")
        return app_of(project)._current_engine()

    return load


def between(first, last, **options):
    return Range("t", instant(first), instant(last), **options)


def started(project):
    return [line for line in project.ledger() if not line.startswith("pid")]


@pytest.mark.parametrize(
    ("limit", "due"),
    [("without_overlapping()", ["03:01", "03:02"]), ("max_instances(1)", ["03:01"])],
)
def test_it_takes_turns_with_the_live_slots_and_none_is_skipped(project, engine_of, limit, due):
    engine = engine_of(project, f"every_minute().{limit}")
    start_backfill(engine, between("02:00", "02:02"), OPS)
    project.release("hold 02:00")
    first = project.spawn("run")
    project.lingering()
    ticks(project, *due, hosts=["web-2"])
    assert [run.waits_for for run in project.runs() if run.waits_for] == ["overlap"] * len(due)
    project.release()
    assert first.wait(60) == 0
    live, past = [f"schedule {slot}" for slot in due], ["backfill 02:01", "backfill 02:02"]
    assert started(project) == ["schedule 03:00", "backfill 02:00", *live, *past]
    runs = sorted(project.runs(), key=lambda run: run.started_at)
    assert all(a.finished_at <= b.started_at for a, b in pairwise(runs))


def test_it_goes_on_after_its_tick_is_killed_and_repeats_nothing(each_database, engine_of):
    project = each_database
    engine = engine_of(project, "hourly_at(30)")
    number = start_backfill(engine, between("00:00", "03:00"), OPS).backfill.id
    project.release("hold 01:30")
    tick = project.spawn("run")
    pid = project.lingering()
    assert start_backfill(engine, between("00:00", "03:00", repeats=True), OPS).slots == []
    tick.kill()
    tick.wait()
    os.killpg(pid, signal.SIGKILL)
    wait_until(lambda: project.json("history")[0]["liveness"] == "dead")
    ticks(project, "03:01")
    assert started(project) == ["backfill 00:30", "backfill 01:30", "backfill 02:30"]
    assert find_backfill(engine, number).tally == "2 succeeded, 1 lost"


def test_it_waits_for_a_switch_and_cancel_leaves_only_the_live_run(project, engine_of):
    engine = engine_of(project, "hourly_at(30)")
    start_backfill(engine, between("00:00", "03:00"), OPS)
    project.cli("disable", "t", "--for", "2m", "--reason", "audit")
    ticks(project, "03:01")
    assert project.runs() == []
    assert find_backfill(engine, 1).waiting_for.startswith("a switch to end: disabled by")
    project.release("hold 00:30")
    project.set_time("03:05")
    tick = project.spawn("run")
    project.lingering()
    assert "2 slots will not run" in project.cli("cancel", "--backfill", "1").stdout
    assert len(preview_backfill(engine, between("00:00", "03:00")).slots) == 2
    project.release()
    assert tick.wait(60) == 0
    status = find_backfill(engine, 1)
    assert (status.state, status.tally) == ("cancelled", "1 succeeded, 2 cancelled")
    with pytest.raises(SchedulerError, match="already"):
        cancel_backfill(engine, 1, OPS)


def test_it_leaves_the_slots_that_ticks_start_or_that_succeed_meanwhile(project, engine_of):
    engine = engine_of(project, "hourly_at(30).catch_up()")
    ticks(project, "00:30")
    project.set_time("04:00")
    assert len(start_backfill(engine, between("00:00", "23:00"), OPS).slots) == 3
    why = explain(engine, "t", instant("01:30"))
    assert ("Backfill 1 has it queued." in why.evidence, why.run_slot) == (True, None)
    project.cli("test", "t", "--slot", "02:30")
    ticks(project, "04:01")
    expected = ["schedule 00:30", "manual 02:30", "catch_up 03:30", "backfill 01:30"]
    assert started(project) == expected
    assert find_backfill(engine, 1).tally == "1 succeeded, 2 not needed"


@pytest.mark.parametrize("form", ["lambda: ", ""], ids=["function", "value"])
def test_it_asks_the_conditions_for_each_slot_on_every_host(project, engine_of, form):
    here = f'when({form}os.environ["SCHEDULE_HOST"] == "web-2")'
    engine = engine_of(project, f"hourly_at(30).{here}.when(lambda: current_run.slot.hour)")
    ticks(project, "03:00", hosts=["web-2"])
    start_backfill(engine, between("00:00", "02:00"), OPS)
    for host, time in (("web-1", "03:01"), ("web-2", "03:01:30")):
        project.tick(time, env={"SCHEDULE_HOST": host})
    assert [(run.cause, run.host) for run in project.runs()] == [
        ("condition", "web-2"),
        (None, "web-2"),
    ]
    assert started(project) == ["backfill 01:30"]


def test_a_task_on_every_server_is_backfilled_where_it_was_missed(project, engine_of):
    engine = engine_of(project, "hourly().on_every_server()")
    ticks(project, "01:00", hosts=["web-1", "web-2"])
    ticks(project, "02:00")
    ticks(project, "02:10", hosts=["web-1", "web-2"])
    found = start_backfill(engine, between("01:00", "02:00"), OPS)
    assert [(each.slot, each.scope) for each in found.slots] == [(instant("02:00"), "web-2")]
    ticks(project, "02:11", hosts=["web-1", "web-2"])
    assert [run.host for run in project.runs() if run.trigger == "backfill"] == ["web-2"]
    assert find_backfill(engine, 1).state == "succeeded"


def test_after_an_outage_every_server_gets_its_slots(project, engine_of):
    engine, both = engine_of(project, "hourly().on_every_server().catch_up()"), ["web-1", "web-2"]
    ticks(project, "01:00", hosts=both)
    project.set_time("03:30")
    assert len(start_backfill(engine, between("01:00", "03:30"), OPS).slots) == 4
    ticks(project, "03:31", hosts=both)
    assert started(project)[2:] == ["catch_up 03:00", "backfill 02:00"] * 2
    assert find_backfill(engine, 1).tally == "2 succeeded, 2 not needed"


def test_its_success_does_not_hide_the_failure_of_a_live_slot(project, engine_of):
    engine = engine_of(project, "hourly()")
    project.release("hold 03:00")
    tick = project.spawn("run")
    pid = project.lingering()
    start_backfill(engine, between("01:00", "01:00"), OPS)
    ticks(project, "03:01")
    os.kill(pid, signal.SIGKILL)
    tick.wait(60)
    assert project.statuses() == ["failed", "succeeded"]
    assert project.json("list")[0]["state"] == "failed"


def test_the_slots_are_those_of_the_schedule_of_their_time(project, engine_of):
    engine_of(project, "hourly_at(10)")
    ticks(project, "00:10", "01:10", "01:20")
    engine = engine_of(project, "hourly_at(15)")
    ticks(project, "01:21", "02:30")
    found = preview_backfill(engine, between("00:00", "02:30"))
    assert [(f"{each.slot:%H:%M}", each.state) for each in found.slots] == [("02:15", "missed")]
    assert found.left_out == {"succeeded": 2}


def test_a_slot_whose_record_is_pruned_is_not_repeated_unasked(project, engine_of):
    project.env["SCHEDULE_KEEP_RUNS"] = "1"
    engine = engine_of(project, "every_minute()")
    ticks(project, "02:00")
    start_backfill(engine, between("01:00", "01:01"), OPS)
    ticks(project, *minutes("02:01", 2), "02:20")
    project.cli("prune")
    assert preview_backfill(engine, between("01:00", "01:01")).left_out == {"succeeded": 2}
    assert preview_backfill(engine, between("02:00", "02:02")).left_out == {"pruned": 3}
    assert len(preview_backfill(engine, between("02:00", "02:02", repeats=True)).slots) == 3


def test_ten_thousand_slots_are_taken_and_more_are_refused_with_the_count(each_database, engine_of):
    engine = engine_of(each_database, "every_second()")
    with pytest.raises(SchedulerError, match="has 31,536,001 slots, and a backfill takes 10,000"):
        start_backfill(engine, between("2026-03-01 00:00", "00:00"), OPS)
    number = start_backfill(engine, between("00:00", "02:46:39"), OPS).backfill.id
    assert cancel_backfill(engine, number, OPS) == 10_000


@pytest.mark.parametrize(
    ("chain", "wanted", "error"),
    [
        ("on_demand()", between("01:00", "02:00"), "no slots to backfill"),
        ('hourly().environments("staging")', between("01:00", "02:00"), "runs only in staging"),
        ("hourly()", between("02:00", "01:00"), "before its start"),
        ("hourly()", between("04:00", "05:00"), "still to come"),
        ("hourly()", between("01:00", "02:00", params={"x": 1}), "no parameter 'x'"),
    ],
)
def test_a_range_that_cannot_be_run_is_refused(project, engine_of, chain, wanted, error):
    with pytest.raises(SchedulerError, match=error):
        start_backfill(engine_of(project, chain), wanted, OPS)


def test_a_backfill_of_a_removed_task_ends_and_is_alerted(alerted, webhook, engine_of):
    engine = engine_of(alerted, "hourly_at(30)")
    start_backfill(engine, between("00:00", "03:00"), OPS)
    alerted.define("")
    ticks(alerted, "03:01")
    status = find_backfill(engine, 1)
    assert (status.state, status.backfill.cause) == ("cancelled", "removed")
    assert webhook.titles() == ["t cannot run as requested"]
