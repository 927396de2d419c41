from datetime import timedelta

import pytest
from sqlalchemy import func, select
from sqlalchemy.exc import IntegrityError

from scheduler_core.errors import StoreError
from scheduler_core.store import output, plans, runs, tables
from scheduler_core.store.models import Run
from scheduler_core.store.output import Cap, Piece
from tests.support.project import instant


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
    project.tick("2027-03-06 04:30")
    assert len(project.runs("daily")) == 25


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
