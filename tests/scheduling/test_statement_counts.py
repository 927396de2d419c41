"""Settling and pruning send no statement for each task."""

from collections import Counter
from datetime import timedelta

import pytest
from sqlalchemy import select

from scheduler_core.runner.steps import Reporter
from scheduler_core.scheduling.retention import prune_all, prune_some_tasks
from scheduler_core.scheduling.tick import run_tick
from scheduler_core.store import old_runs, plans, runs, switches, tables
from scheduler_core.store.models import Run, Switch
from tests.support.project import instant
from tests.support.statements import sent_statements

DAY = timedelta(days=1)
on_each_database = pytest.mark.parametrize("database", ["sqlite", "postgresql", "mariadb"])

# None is due from 02:00 to 04:00, so no process is started.
TASKS = """
    for n in range({count}):
        task = schedule.exec("true").name(f"t{{n}}")
        at = f"{{{hour} + n % 5}}:{{n % 59:02}}"
        if n % 4 == 0:
            task.daily_at(at).on_every_server()
        elif n % 4 == 1:
            task.every("24h").starting(f"2027-01-01 {{at}}")
        elif n % 4 == 2:
            task.daily_at(at).spread("10m")
        else:
            task.daily_at(at).catch_up().when(False)
"""


def engine_of(project):
    return project.load_app().extensions["scheduler"].engine()


def tick(project, at):
    """Returns how many statements it sent."""
    project.hold_time(at)
    engine = engine_of(project)
    with sent_statements() as sent:
        run_tick(engine, Reporter(), started=instant(at))
    engine.store.close()
    return len(sent)


def outages(project, count, monkeypatch):
    # Alerts are recorded, and stay in the outbox.
    monkeypatch.setattr("scheduler_core.alerts.delivery.Alerter._due", lambda *_: [])
    project.env["SCHEDULE_NOTIFY"] = "json://unused.invalid"
    project.define(TASKS.format(count=count, hour=10))
    sent = {"first": tick(project, "03:00")}
    with project.store.write() as tx:
        pause = instant("2027-03-11 00:00"), instant("2027-03-13 00:00")
        switches.turn_on(tx, Switch("paused", None, None, "ops", *pause))
    sent["a month"] = tick(project, "2027-03-31 03:00")
    sent["folding"] = tick(project, "2027-04-02 03:00")
    rows = [run for run in project.runs() if int(run.name[1:]) % 4 != 3]
    assert Counter((run.cause, run.due_at.day, run.slot_count) for run in rows) == dict.fromkeys(
        [("no_tick", 10, 10), ("paused", 12, 2), ("no_tick", 1, 20)], count * 3 // 4
    )
    with project.store.read() as tx:
        alerted = tx.connection.scalars(select(tables.outbox.c.task)).all()
        latest = dict(tx.execute(select(tables.tasks.c.name, tables.tasks.c.outcome_run_id)).all())
    assert set(alerted) == {run.name for run in rows}
    assert all(latest[run.name] == run.id for run in rows if run.slot_count == 20)
    return sent


@on_each_database
def test_a_first_tick_and_ticks_after_outages(make_project, database, monkeypatch):
    few, many = (outages(make_project(database), count, monkeypatch) for count in (160, 320))
    for case in few:
        # An update has a hundred rows, and a lookup has twenty-five slots.
        assert many[case] - few[case] <= 16, (case, few, many)


def add_history(project, count, ages):
    """Each of so many tasks gets a run at each of these ages, in days."""
    with project.store.write() as tx:
        rows = [
            Run(name, 0, task_id, "", slot, slot, 1, "schedule", "succeeded")
            for name, task_id in plans.task_ids(tx, [f"t{n}" for n in range(count)]).items()
            for slot in (instant("03:00") - age * DAY for age in ages)
        ]
        runs.update_task_outcome(tx, runs.add(tx, rows))


@on_each_database
def test_prune(make_project, database):
    def statements(count):
        project = make_project(database)
        add_history(project, count, range(1, 12))
        add_history(project, 3, range(40, 50))
        engine = engine_of(project)
        engine.migrate()
        with sent_statements() as sent:
            assert prune_all(engine) == 30
        engine.store.close()
        return len(sent)

    assert statements(3) == statements(150)


@on_each_database
def test_prune_measures_a_long_history_in_parts(make_project, database, monkeypatch):
    monkeypatch.setattr(old_runs, "_MEASURED_AT_ONCE", 40)
    project = make_project(database)
    add_history(project, 10, [*range(1, 11), 40])
    with sent_statements() as sent:
        assert prune_all(engine_of(project)) == 10
    # Three parts, and once more in the transaction that deletes.
    assert len([each for each in sent if "sum(" in each]) == 4


def test_prune_deletes_for_many_tasks_at_once_and_in_bounded_transactions(project, monkeypatch):
    monkeypatch.setattr(old_runs, "_ROWS_AT_ONCE", 50)
    add_history(project, 100, [*range(1, 11), 40])
    add_history(project, 1, range(41, 160))
    with sent_statements() as sent:
        assert prune_all(engine_of(project)) == 219
    deleted = Counter()
    for number, statement in enumerate(sent):
        if statement.startswith("DELETE FROM schedule_runs"):
            deleted[sent[:number].count("BEGIN IMMEDIATE")] += statement.count("?")
    assert sorted(deleted.values()) == [20, 49, 50, 50, 50]


@on_each_database
def test_a_tick_prunes_its_ten_tasks_together(make_project, database):
    project = make_project(database)
    add_history(project, 12, [*range(1, 11), 40])
    project.hold_time("04:30")
    with project.store.write() as tx, sent_statements() as sent:
        prune_some_tasks(engine_of(project), tx)
    assert len(project.runs()) == 12 * 11 - 10
    assert len([each for each in sent if "schedule_runs" in each]) == 4
