"""What the product stored, read with plain SQL from columns that every schema has.

Those of runs on request are read only if the product has them.
"""

import json
from typing import NamedTuple

from sqlalchemy import NullPool, create_engine

from tests.faults.tasks import FORMER_NAME

_RUNS = """
    SELECT name, status, cause, {slot}, due_at, slot_count, host, started_at, finished_at,
        exit_code, reason, {params},
        (SELECT 1 FROM schedule_runs AS other
            WHERE other.id = schedule_runs.blocked_by AND other.slot IS NULL)
    FROM schedule_runs JOIN schedule_tasks ON schedule_tasks.id = task_id
"""
_QUEUED = """
    SELECT id, params, task, slot, status, asked_at, ended_at
    FROM schedule_backfills JOIN schedule_backfill_slots ON backfill_id = id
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
    # The name of its request in the ledger. Its slot is then the one that was asked for.
    request: str | None = None
    is_blocked_by_request: bool = False


class QueuedSlot(NamedTuple):
    backfill: int
    request: str
    name: str
    slot: int
    status: str
    # Of its backfill.
    asked_at: int
    ended_at: int | None


def read_rows(project, where="slot IS NOT NULL", slot="slot", params="NULL"):
    query = f"{_RUNS.format(slot=slot, params=params)} WHERE {where}"
    return [_tidy(Row(*values)) for values in _select(project, query)]


def requested_rows(project):
    return read_rows(project, "slot IS NULL", "COALESCE(asked_slot, asked_time)", "params")


def queued_slots(project):
    found = (QueuedSlot(*values) for values in _select(project, _QUEUED))
    return [_plain(each, "slot", "asked_at", "ended_at") for each in found]


def waiting_requests(project):
    one_offs = "SELECT 'one-off run', id, task FROM schedule_one_offs"
    backfills = "SELECT 'backfill', id, task FROM schedule_backfills WHERE ended_at IS NULL"
    return _select(project, one_offs) + _select(project, backfills)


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
    # Schema 0001 has a cause only for a skip, and its other rows get the benefit of the doubt.
    usual = {"missed": "no_tick", "stopped": "shutdown"}.get(row.status)
    cause = row.cause or ("signal" if (row.exit_code or 0) > 128 else usual)
    # Until the new release has ticked.
    row = row._replace(name="renamed") if row.name == FORMER_NAME else row
    return _plain(row, "slot", "due_at", "started_at", "finished_at")._replace(cause=cause)


def _plain(row, *times):
    """With these times in seconds, and the request's name in place of the parameters."""
    params = json.loads(row.request) if isinstance(row.request, str) else row.request
    seconds = {name: (at := getattr(row, name)) and at // 10**6 for name in times}
    return row._replace(request=params and params["request"], **seconds)
