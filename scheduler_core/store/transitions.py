"""Every change of a run's state, by name.

Each takes rows that were read in the same writing transaction, and returns them as they are then.
"""

import uuid
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from scheduler_core.reasons import Outcome, Status, Wait
from scheduler_core.store import locks, runs, tables
from scheduler_core.store.models import Ending, Run
from scheduler_core.store.transaction import Transaction
from scheduler_core.time_limits import JOB_START_WITHIN

# The table of states in docs/concepts.md is tested against this.
NEXT_STATES: dict[Status, tuple[Status, ...]] = {
    "queued": ("running", "skipped", "missed", "failed", "stopped", "lost"),
    "running": ("queued", "succeeded", "failed", "timed_out", "stopped", "lost"),
    "lost": ("running", "succeeded", "failed", "timed_out", "stopped"),
}
# While it waits for one of these, a run could not start even on an idle host.
NOT_READY: tuple[Wait, ...] = ("lane", "switch", "window", "dependency")


class Start(NamedTuple):
    """The process of an attempt, which waits at its gate."""

    process: str
    spool: str
    timeout: timedelta | None


def adopt(tx: Transaction, waiting: Iterable[Run], host: str, supervisor: str) -> list[Run]:
    """Name the supervisor that looks after these waiting runs from now on."""
    values = {"host": host, "supervisor": supervisor, **_renewed(tx)}
    return _move(tx, [(run, values) for run in waiting])


def wait(tx: Transaction, waiting: Iterable[tuple[Run, Wait]]) -> list[Run]:
    """Note what each run waits for now."""
    return _move(tx, [(run, _waiting(tx, run, what)) for run, what in waiting])


def release(
    tx: Transaction, waiting: Sequence[tuple[Run, Wait]], reason: str | None = None
) -> list[Run]:
    """Leave runs to a later tick, on any host. Only one that waits to retry keeps its lock."""
    locks.free(tx, [run for run, _ in waiting if not run.is_retry])
    left = {"status": "queued", "supervisor": None, "spool": None, "reason": reason, **_renewed(tx)}
    return _move(tx, [(run, left | _waiting(tx, run, what)) for run, what in waiting])


def wait_for_upstream(tx: Transaction, waiting: Sequence[tuple[Run, str]]) -> list[Run]:
    """Each with what it needs, in words. Whoever ends that run takes it, or else a tick."""

    def values(run: Run, need: str) -> dict[str, Any]:
        since = {} if run.waits_for == "dependency" else {"not_before": tx.now}
        left = {"supervisor": None, "reason": need, **_renewed(tx)}
        return left | since | _waiting(tx, run, "dependency")

    return _move(tx, [(run, values(run, need)) for run, need in waiting])


def prepare_to_send(tx: Transaction, jobs: Iterable[Run]) -> list[Run]:
    """Give each job the id of its message. It is stored first, as a worker may be quick."""

    def values(run: Run) -> dict[str, Any]:
        deadline = run.deadline or tx.now + JOB_START_WITHIN
        return _waiting(tx, run, "broker") | {"job_id": str(uuid.uuid4()), "deadline": deadline}

    return _move(tx, [(run, values(run)) for run in jobs])


def in_place_of(tx: Transaction, old: Run, new: Run) -> Run:
    """A slot that is yet to be added takes the position and the message of one that waits.

    At the back of the line, a task whose wait is longer than its period would never start.
    """
    if old.waits_for == "worker" and new.is_job and not new.lane and new.waits_for == "place":
        message = "waits_for", "supervisor", "job_id", "queue", "heartbeat_at"
        new = new._replace(**{field: getattr(old, field) for field in message})
        new = new._replace(deadline=tx.now + JOB_START_WITHIN)
    return new if old.waits_for in NOT_READY else new._replace(not_before=old.not_before)


def keep_here(tx: Transaction, jobs: Iterable[Run]) -> list[Run]:
    """These jobs need no worker after all."""
    values = {"is_job": False, "job_id": None, "queue": None, "deadline": None, "spool": None}
    return _move(tx, [(run, values | {"waits_for": "place"}) for run in jobs])


def take(
    tx: Transaction, taken: Iterable[Run], lock_takers: Sequence[tuple[Run, timedelta | None]]
) -> list[Run]:
    """Each has its place, and its lock if it needs one, and is about to start."""
    locks.take(tx, lock_takers)
    return _move(tx, [(run, _waiting(tx, run, "start")) for run in taken])


def start(
    tx: Transaction, starting: Iterable[tuple[Run, Start]], now: datetime, monotonic: float
) -> list[Run]:
    """Store which process does the work. Its gate opens after the commit."""

    def values(run: Run, process: str, spool: str, timeout: timedelta | None) -> dict[str, Any]:
        return {
            "status": "running",
            "waits_for": None,
            "reason": None,
            "started_at": run.started_at or now,
            "process": process,
            "spool": spool,
            "progress": None,
            "deadline": now + timeout if timeout else None,
            "timeout_at": round((monotonic + timeout.total_seconds()) * 1000) if timeout else None,
        }

    return _move(tx, [(run, values(run, *attempt)) for run, attempt in starting])


def wait_to_retry(tx: Transaction, run: Run, attempts: list[str], delay: timedelta) -> Run:
    """It gives up its place, and keeps its lock. `attempts` says how each one ended."""
    waiting = {"waits_for": "retry", "attempts": attempts, "not_before": tx.now + delay}
    return _move(tx, [(run, waiting | {"process": None, "deadline": None, "timeout_at": None})])[0]


def revive(tx: Transaction, run: Run) -> Run:
    """A run that was recorded as lost is alive after all."""
    return _move(tx, [(run, {**Outcome("running")._asdict(), "finished_at": None})])[0]


def finish(tx: Transaction, endings: Iterable[Ending]) -> list[Run]:
    """Call this through `Finisher`, which also records the hooks and alerts that are owed."""
    moves = []
    for run, outcome, at, by in endings:
        values = {**outcome._asdict(), "finished_at": at, "blocked_by": by, "waits_for": None}
        if run.attempts and run.waits_for not in (None, "start"):
            # The attempt that it waited for is not made.
            values["attempts"] = run.attempts[:-1] or None
        moves.append((run, values))
    ended = _move(tx, moves)
    locks.free(tx, ended)
    runs.update_task_outcome(tx, ended)
    return ended


def _renewed(tx: Transaction) -> dict[str, Any]:
    return {"heartbeat_at": tx.now, "lapsed_at": None}


def _waiting(tx: Transaction, run: Run, what: Wait) -> dict[str, Any]:
    if what in NOT_READY:
        return {"waits_for": what, "deadline": None}
    ready = {"not_before": tx.now} if run.waits_for in NOT_READY else {}
    return {"waits_for": what} | ready | ({"reason": None} if run.waits_for == "dependency" else {})


def _move(tx: Transaction, moves: Sequence[tuple[Run, dict[str, Any]]]) -> list[Run]:
    moved, changes = [], {}
    for run, values in moves:
        after = run._replace(**values)
        if after.status not in (run.status, *NEXT_STATES.get(run.status, ())):
            raise ValueError(f"run {run.id} cannot change from {run.status} to {after.status}")
        moved.append(after)
        if after != run:
            changes[run.id] = values
    tx.update_by_id(tables.runs, changes)
    return moved
