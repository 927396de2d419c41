"""Look-ups for diagnosis. None writes, and none reads more as the history grows."""

from datetime import datetime, timedelta

from sqlalchemy import select

from scheduler_core.definition.task import Task
from scheduler_core.store import catalog, runs, tables
from scheduler_core.store.catalog import Plan
from scheduler_core.store.database import Transaction
from scheduler_core.store.records import Run
from scheduler_core.store.tables import tasks

_row = tables.runs.c
_ROWS_SEARCHED = 200


def plan_of(tx: Transaction, task: Task, host: str) -> Plan | None:
    """None if no tick has had the task under its present timetable."""
    return catalog.stored_plans(tx, [task], host).get(task.name)


def row_through(tx: Transaction, name: str, scope: str, instant: datetime) -> Run | None:
    """The last row whose first slot is at or before an instant."""
    task_id = select(tasks.c.id).where(
        tasks.c.environment_id == tx.environment_id, tasks.c.name == name
    )
    query = runs.select_runs.where(
        _row.task_id == task_id.scalar_subquery().correlate(None),
        _row.scope == scope,
        _row.slot <= instant,
    )
    return next(iter(runs.fetch(tx, query.order_by(_row.slot.desc()).limit(1))), None)


def recent_durations(tx: Transaction, task_id: int, count: int) -> list[timedelta]:
    """Those of the task's latest successes, newest first."""
    query = select(_row.status, _row.started_at, _row.finished_at).where(_row.task_id == task_id)
    rows = tx.connection.execute(query.order_by(*runs.NEWEST_FIRST).limit(_ROWS_SEARCHED))
    took = [end - start for status, start, end in rows if status == "succeeded" and start and end]
    return took[:count]
