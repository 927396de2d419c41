import os
import pty
import re
from contextlib import suppress
from datetime import timedelta

import pytest
from flask import Flask
from sqlalchemy import text

from scheduler_core import Scheduler, current_run
from scheduler_core.testing import due_at, run_task
from tests.support.project import instant
from tests.support.ticking import ticks
from tests.support.waiting import wait_until

TELLING = """
    from concurrent.futures import ThreadPoolExecutor
    from scheduler_core import current_run as run, task_finished

    def tell(place):
        mark(place, run.name, run.slot.isoformat(), run.trigger, run.attempt, dict(run.params))
        return True

    def work(days: int = 1):
        ThreadPoolExecutor().submit(tell, "thread").result()
        assert run.attempt == 2

    schedule.defaults().daily_at("12:00").timezone("Asia/Tokyo").retry(1).parameters("days")
"""
SLOT = "2027-03-01T12:00:00+09:00"


@pytest.mark.parametrize("fresh", ["", ".env(A=1)"], ids=["forked", "fresh"])
def test_a_task_its_conditions_hooks_and_signals_know_their_run(project, fresh):
    project.define(f"""{TELLING}
    app.cli.command("go")(click.option("--days", type=int)(work))
    (schedule.command("go"){fresh}.when(lambda: tell("when"))
        .before(lambda: tell("before")).after(lambda: tell("after")))
    task_finished.connect(lambda app, run: tell("signal"), weak=False)
    """)
    ticks(project, "03:00")
    steps = [("when", 1), ("before", 1), ("thread", 1), ("thread", 2), ("after", 2), ("signal", 2)]
    assert project.ledger() == [f"{place} go {SLOT} schedule {n} {{}}" for place, n in steps]
    project.cli("test", "go", "--slot", "2027-03-01", "--param", "days=3")
    assert project.ledger()[6:] == [
        f"{place} go {SLOT} manual {n} {{'days': 3}}" for place, n in steps[1:]
    ]


def test_a_job_knows_its_run_and_its_backfill_goes_on_without_a_second_tick(each_queue):
    project = each_queue
    project.define(f"""{TELLING}
    schedule.job(lambda days=1: run.progress(1, 1) or tell("job")).name("job")
    """)
    project.hold_time("04:00")
    project.cli("backfill", "job", "--from", "2027-02-28", "--to", "now", "--param", "days=2")
    project.worker()
    project.tick()
    slots = "2027-02-28T12:00:00+09:00", SLOT
    assert project.ledger() == [f"job job {slot} backfill 1 {{'days': 2}}" for slot in slots]
    assert {(run.host, str(run.reported)) for run in project.runs()} == {("worker-1", "1 of 1")}


def test_a_run_without_a_slot_has_the_time_at_which_it_was_asked_for(project):
    project.define("""
        from scheduler_core import current_run
        schedule.call(lambda: mark(current_run.slot, os.environ["SCHEDULE_SLOT"])).name("t").daily()
    """)
    project.hold_time("03:07:09")
    project.cli("test", "t")
    assert project.ledger() == ["2027-03-01 03:07:09+00:00 2027-03-01T03:07:09+00:00"]
    assert project.json("history")[0]["slot"] is None


def test_the_testing_helpers_set_it_and_put_it_back(tmp_path):
    app, seen = Flask("shop", instance_path=str(tmp_path)), []
    schedule = Scheduler(app)

    @schedule.task().name("t").daily().when(lambda: current_run.slot.weekday() < 5)
    def task():
        seen.append(current_run.slot)
        current_run.progress(3, 10, "invoices")

    assert str(run_task(app, "t", slot="2027-03-01").reported) == "3 of 10: invoices"
    assert seen == [instant("00:00")]
    assert (due_at(app, "2027-03-05"), due_at(app, "2027-03-06")) == (["t"], [])
    assert not current_run
    current_run.progress(1, 2)
    with pytest.raises(RuntimeError, match="if current_run"):
        _ = current_run.slot


def test_a_million_reports_cost_a_write_a_second_and_the_last_is_seen(project):
    project.define("""
        from scheduler_core import current_run

        @schedule.task().name("count").every_minute()
        def count():
            for done in range(1, 1_000_001):
                current_run.progress(done, 2_000_000, f"row\\t{done}\\x1b" + "é" * (done % 2) * 300)
            wait_for()
    """)
    with project.store.write() as tx:
        tx.execute(text("CREATE TABLE writes (progress)"))
        tx.execute(
            text(
                "CREATE TRIGGER counts AFTER UPDATE OF progress ON schedule_runs"
                " WHEN new.progress IS NOT NULL BEGIN INSERT INTO writes VALUES (1); END"
            )
        )
    tick, last = project.spawn("run"), {"done": 10**6, "total": 2 * 10**6, "text": "row 1000000"}
    wait_until(lambda: any(run.progress == [*last.values()] for run in project.runs()))
    assert project.json("history")[0]["progress"] == last
    project.release()
    assert tick.wait(60) == 0
    with project.store.read() as tx:
        writes = tx.connection.scalar(text("SELECT count(*) FROM writes"))
    assert 1 <= writes <= project.runs()[0].duration / timedelta(seconds=1) + 1
    assert list(project.folder.glob("instance/spool-*/*")) == []


def test_a_test_run_draws_a_bar_only_on_a_terminal(project):
    project.define("""
        from scheduler_core import current_run

        @schedule.task().name("t").daily()
        def task():
            current_run.progress(3, 10, "invoices")
            wait_for()
            print("sent")
    """)
    ours, theirs = pty.openpty()
    process = project.spawn("test", "t", stdout=theirs, stderr=theirs, env={"TERM": "xterm"})
    os.close(theirs)
    shown = b""
    with suppress(OSError), open(ours, "rb", 0) as terminal:
        while more := terminal.read(4096):
            if b"[######--------------]  30% 3 of 10: invoices" in (shown := shown + more):
                project.release()
    assert process.wait(60) == 0
    left_on_screen = re.sub(rb"[^\n]*\r\x1b\[K", b"", shown).decode().splitlines()
    assert [line.partition(" in ")[0] for line in left_on_screen] == ["sent", "t succeeded"]
    assert "30%" not in project.cli("test", "t").stderr
