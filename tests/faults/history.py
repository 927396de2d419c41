"""What the product stored, read with plain SQL from columns that every schema has."""

from typing import NamedTuple

from sqlalchemy import NullPool, create_engine

_RUNS = """
    SELECT name, status, cause, slot, due_at, slot_count, host, started_at, finished_at,
        exit_code, reason
    FROM schedule_runs JOIN schedule_tasks ON schedule_tasks.id = task_id
"""


class Row(NamedTuple):
    """Times are in seconds since 1970, by the clock of whichever host wrote them."""

    name: str
    status: str
    cause: str | None
    slot: int
    # The last of the slots that were folded into it.
    due_at: int
    slot_count: int = 1
    host: str | None = None
    started_at: int | None = None
    finished_at: int | None = None
    exit_code: int | None = None
    reason: str | None = None


def read_rows(project, where="slot IS NOT NULL"):
    return [_tidy(Row(*values)) for values in _select(project, f"{_RUNS} WHERE {where}")]


def live_rows(project):
    return read_rows(project, "status IN ('queued', 'running')")


def held_locks(project):
    return [
        f"lock of run {run}" for (run,) in _select(project, "SELECT run_id FROM schedule_locks")
    ]


def _select(project, query):
    with create_engine(project.database_url, poolclass=NullPool).connect() as connection:
        return connection.exec_driver_sql(query).all()


def _tidy(row):
    times = {name: getattr(row, name) for name in ("slot", "due_at", "started_at", "finished_at")}
    # Schema 0001 has a cause only for a skip, and its other rows get the benefit of the doubt.
    usual = {"missed": "no_tick", "stopped": "shutdown"}.get(row.status)
    cause = row.cause or ("signal" if (row.exit_code or 0) > 128 else usual)
    return row._replace(cause=cause, **{name: at and at // 10**6 for name, at in times.items()})
