from datetime import timedelta

import pytest
from sqlalchemy import func, select
from sqlalchemy.exc import IntegrityError

from scheduler_core.errors import StoreError
from scheduler_core.store import output, plans, runs, tables
from scheduler_core.store.models import Run
from scheduler_core.store.output import Cap, Piece
from tests.support.project import instant
from tests.support.ticking import minutes, ticks


def seed(project, name, count, *, every, size=0):
    """So many finished runs, the last one at 03:00."""
    with project.store.write() as tx:
        task_id = plans.task_ids(tx, [name])[name]
        for age in range(count):
            slot = instant("03:00") - age * every
            (run,) = runs.add(
                tx, [Run(name, 0, task_id, "", slot, slot, 1, "schedule", "succeeded")]
            )
            pieces = [Piece(0, b"x" * size)] if size else []
            runs.change(tx, {run.id: output.append(tx, run.id, pieces, Cap.of(2**20))})
        runs.update_task_outcome(tx, [run])


def test_ticks_delete_what_is_too_old_but_keep_each_tasks_latest_runs(each_database):
    project = each_database
    seed(project, "daily", 40, every=timedelta(days=1))
    seed(project, "yearly", 12, every=timedelta(days=365))
    project.tick("04:30")
    assert (len(project.runs("daily")), len(project.runs("yearly"))) == (30, 10)


def test_after_downtime_ticks_prune_once_thirty_of_them_have_confirmed_the_time(project):
    seed(project, "daily", 20, every=timedelta(days=1))
    seed(project, "removed", 1, every=timedelta(0))
    project.define('schedule.exec("true").name("daily").on_demand()')
    ticks(project, "03:01", *minutes("2027-05-01 04:48", 2))
    assert len(project.runs()) == 21
    ticks(project, *minutes("2027-05-01 04:50", 34))
    assert [run.name for run in project.runs()] == ["daily"] * 10


def test_the_caps_on_rows_and_bytes_hold_for_each_task(each_database):
    project = each_database
    project.env |= {"SCHEDULE_KEEP_RUNS": "25", "SCHEDULE_KEEP_OUTPUT": "150 KiB"}
    seed(project, "many", 40, every=timedelta(hours=1))
    seed(project, "loud", 20, every=timedelta(hours=1), size=10 * 1024)
    assert "Deleted 20 rows" in project.cli("prune").stdout
    assert (len(project.runs("many")), len(project.runs("loud"))) == (25, 15)
    assert project.runs("many")[-1].slot == instant("03:00")
    with project.store.read() as tx:
        assert tx.connection.scalar(select(func.count()).select_from(tables.output)) == 15


def test_claims_that_a_late_tick_could_repeat_are_not_deleted(project):
    project.env["SCHEDULE_KEEP_RUNS"] = "1"
    seed(project, "t", 10, every=timedelta(minutes=1))
    project.cli("prune")
    assert project.runs()[0].slot == instant("02:56")


def test_the_database_itself_refuses_a_second_row_for_a_slot(each_database):
    seed(each_database, "t", 1, every=timedelta(0))
    with pytest.raises(StoreError) as refusal:
        seed(each_database, "t", 1, every=timedelta(0))
    assert isinstance(refusal.value.__cause__, IntegrityError)


RELEASES = """
    schedule.exec("true").name("yearly").cron("0 3 1 3 *")
    schedule.exec("true").name("by hand").on_demand()
    schedule.exec("true").name("everywhere").cron("0 3 1 3 *").on_every_server()

    @schedule.define
    def tasks(schedule):
        is_old = schedule.clock.now().day == 1
        assert not (HERE / f"broken on {os.environ['SCHEDULE_HOST']}").exists()
        schedule.exec("true").name("changed").yearly_on(12, 1 if is_old else 2)
        if is_old:
            schedule.exec("echo ran | tee -a ledger; false").name("removed").daily_at(3)
        if os.environ["SCHEDULE_HOST"] == "reports":
            schedule.exec("true").name("elsewhere").yearly()
"""


def stored(project, column):
    with project.store.read() as tx:
        return sorted(tx.connection.scalars(select(column)))


def test_removed_tasks_old_plans_and_gone_hosts_are_pruned(each_database, http):
    project = each_database
    project.env["SCHEDULE_NOTIFY"] = f"json://127.0.0.1:{http.port}"
    project.define(RELEASES)
    seed(project, "by hand", 1, every=timedelta(0))
    ticks(project, "03:00", hosts=["gone", "web-1"])
    assert stored(project, tables.incidents.c.task) == ["removed"]
    ticks(project, "2027-03-02 02:00")
    ticks(project, "2027-04-05 03:00", hosts=["reports", "web-1"])
    project.cli("prune")

    kept = ["by hand", "changed", "elsewhere", "everywhere", "yearly"]
    assert stored(project, tables.tasks.c.name) == kept
    assert stored(project, tables.plans.c.scope) == ["", "", "", "", "reports", "web-1"]
    assert stored(project, tables.incidents.c.task) == stored(project, tables.output.c.data) == []
    assert sorted({run.name for run in project.runs()}) == ["by hand", "everywhere", "yearly"]

    # The task comes back, on a clock that is set back to its slot.
    ticks(project, "03:00")
    assert project.ledger() == ["ran"]


def test_no_task_is_pruned_while_a_define_function_fails_on_any_host(project):
    project.define(RELEASES)
    ticks(project, "03:00", "2027-03-02 02:00")
    project.release("broken on reports")
    ticks(project, "2027-04-05 03:00", hosts=["reports", "web-1"])
    project.cli("prune")
    assert len(project.runs("removed")) == 1
    (project.folder / "broken on reports").unlink()
    ticks(project, "2027-04-05 03:01", hosts=["reports"])
    assert "Deleted 1 row" in project.cli("prune").stdout


def test_a_skip_stays_when_a_later_run_is_pruned_before_either_is_settled(project):
    project.env["SCHEDULE_KEEP_RUNS"] = "1"
    project.define('schedule.exec("true").name("t").cron("0-2 3 * * *")')
    project.cli("disable", "t")
    ticks(project, "03:00:30")
    project.cli("enable", "t")
    ticks(project, "03:01", "03:02")
    project.set_time("03:20")
    project.cli("prune")
    ticks(project, "03:21")
    assert [(run.status, run.slot_count) for run in project.runs()] == [
        ("skipped", 1),
        ("succeeded", 1),
    ]
