"""Reading and writing runs."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Select, bindparam, case, insert, or_, select, update

from scheduler_core.store.models import LIVE, Run
from scheduler_core.store.tables import locks, runs, tasks
from scheduler_core.store.transaction import Transaction, batches
from scheduler_core.store.types import Instant
from scheduler_core.time_limits import CLOCK_TOLERANCE

_STORED_FIELDS = Run._fields[1:-1]
_PRUNE_WITHIN = timedelta(hours=1)
# A task that prints this much in one run could pass its cap long before the hour is up.
_HEAVY_OUTPUT = 64 * 1024

# Rows of this query are the arguments of Run.
select_runs: "Select[*tuple[Any, ...]]" = select(
    tasks.c.name, *(runs.c[field] for field in _STORED_FIELDS)
).join_from(runs, tasks, tasks.c.id == runs.c.task_id)
NEWEST_FIRST = (runs.c.due_at.desc(), runs.c.id.desc())


def fetch(tx: Transaction, query: "Select[*tuple[Any, ...]]") -> list[Run]:
    return [Run(*row) for row in tx.execute(query)]


def by_id(tx: Transaction, run_ids: Iterable[int]) -> dict[int, Run]:
    found: dict[int, Run] = {}
    # The sum hides the index from SQLite, which for dozens of ids would walk the whole history.
    ours = tasks.c.environment_id + 0 == tx.environment_id
    for batch in batches(run_id for run_id in run_ids if 0 < run_id < 2**63):
        query = select_runs.where(runs.c.id.in_(batch), ours)
        found |= {run.id: run for run in fetch(tx, query)}
    return found


def get(tx: Transaction, run_id: int) -> Run | None:
    return by_id(tx, [run_id]).get(run_id)


def live(tx: Transaction) -> list[Run]:
    query = select_runs.where(tx.ours(runs), runs.c.status.in_(LIVE))
    return sorted(fetch(tx, query), key=lambda run: run.id)


def add(tx: Transaction, new: Sequence[Run]) -> list[Run]:
    """Insert rows, and return them with their ids."""
    if not new:
        return []
    shared = {"environment_id": tx.environment_id, "output_kept": 0}
    rows = [{**dict(zip(_STORED_FIELDS[1:], run[2:-1], strict=True)), **shared} for run in new]
    if len(rows) == 1:
        key: Any = tx.execute(insert(runs), rows[0]).inserted_primary_key
        return [new[0]._replace(id=key.id)]
    tx.execute(insert(runs), rows)
    # MySQL cannot return the ids of many rows.
    stored = at_slots(tx, [(run.task_id, run.scope, run.slot) for run in new])
    return [stored[run.task_id, run.scope, run.slot] for run in new]


SlotKey = tuple[int, str, datetime | None]


def at_slots(tx: Transaction, keys: Iterable[SlotKey]) -> dict[SlotKey, Run]:
    """The rows that claim these slots, by task id, scope and slot."""
    task_ids: dict[tuple[str, datetime], list[int]] = {}
    for task_id, scope, slot in keys:
        if slot:
            task_ids.setdefault((scope, slot), []).append(task_id)
    found: dict[SlotKey, Run] = {}
    for (scope, slot), ids in task_ids.items():
        for batch in batches(ids):
            query = select_runs.where(
                runs.c.task_id.in_(batch), runs.c.scope == scope, runs.c.slot == slot
            )
            found |= {(run.task_id, scope, slot): run for run in fetch(tx, query)}
    return found


def change(tx: Transaction, changes: Mapping[int, Mapping[str, Any]]) -> None:
    tx.update_by_id(runs, changes)


def remove(tx: Transaction, run_ids: Iterable[int]) -> None:
    tx.delete_ids(runs, run_ids)


def renew(tx: Transaction, run_ids: Iterable[int]) -> None:
    tx.update_ids(runs, run_ids, heartbeat_at=tx.now, lapsed_at=None)


def close(tx: Transaction, ended: Sequence[Run]) -> None:
    """Release the locks that these ended runs still own, and update their tasks."""
    for batch in batches(ended):
        of_tasks = locks.c.task_id.in_([run.task_id for run in batch])
        tx.delete(locks, of_tasks, locks.c.run_id.in_([run.id for run in batch]))
    update_task_outcome(tx, ended)


def update_task_outcome(tx: Transaction, ended: Sequence[Run]) -> None:
    """Note on the tasks of these ended rows their latest outcome, and when to prune."""
    if not ended:
        return
    prune_by = bindparam("prune_by", type_=Instant)
    tx.execute(
        update(tasks)
        .where(tasks.c.id == bindparam("task"))
        .values(prune_at=case((tasks.c.prune_at < prune_by, tasks.c.prune_at), else_=prune_by)),
        [
            {
                "task": run.task_id,
                "prune_by": tx.now if run.output_size > _HEAVY_OUTPUT else tx.now + _PRUNE_WITHIN,
            }
            for run in ended
        ],
    )
    if outcomes := [r for r in ended if r.status != "skipped" or r.cause == "condition_error"]:
        due_at = bindparam("due", type_=Instant)
        # An outcome from a wrong clock must not hide the real ones until its time comes.
        is_ahead = tasks.c.outcome_at > tx.now + CLOCK_TOLERANCE
        tx.execute(
            update(tasks)
            .where(tasks.c.id == bindparam("task"))
            .where(or_(tasks.c.outcome_at.is_(None), tasks.c.outcome_at <= due_at, is_ahead))
            .values(outcome_at=due_at),
            [
                {
                    "task": run.task_id,
                    # A catch-up is the latest outcome, however long ago it was due.
                    "due": run.started_at or run.due_at,
                    "outcome": run.outcome,
                    "outcome_run_id": run.id,
                }
                for run in outcomes
            ],
        )
    for batch in batches(run.task_id for run in ended if run.cause == "condition"):
        resolved = tasks.c.id.in_(batch), tasks.c.outcome == "condition_error"
        tx.execute(update(tasks).where(*resolved).values(outcome=None))
