"""Reading and writing runs. A change of state goes through transitions.py."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from operator import attrgetter
from typing import Any

from sqlalchemy import Select, Update, bindparam, case, func, insert, or_, select, update

from scheduler_core.store.models import FAILURES, LIVE, Run
from scheduler_core.store.tables import runs, tasks
from scheduler_core.store.transaction import Transaction, Where, batches
from scheduler_core.store.types import Instant
from scheduler_core.time_limits import CLOCK_TOLERANCE

# `name` comes from the task's row, and the fields from `liveness` on are not stored.
_STORED_FIELDS = Run._fields[1 : Run._fields.index("liveness")]
_all_but_id = attrgetter(*_STORED_FIELDS[1:])
_PRUNE_WITHIN = timedelta(hours=1)
# A task that prints this much in one run could pass its cap long before the hour is up.
_HEAVY_OUTPUT = 64 * 1024

# Rows of this query are the arguments of Run.
select_runs: "Select[*tuple[Any, ...]]" = select(
    tasks.c.name, *(runs.c[field] for field in _STORED_FIELDS)
).join_from(runs, tasks, tasks.c.id == runs.c.task_id)
NEWEST_FIRST = (runs.c.due_at.desc(), runs.c.id.desc())

# A supervisor sends these in most of its transactions, so they are built once.
_IS_LIVE = (runs.c.environment_id == bindparam("environment")) & runs.c.status.in_(LIVE)
# The sum hides the index from SQLite, which for dozens of ids would walk the whole history.
_BY_ID = select_runs.where(
    runs.c.id.in_(bindparam("ids")), tasks.c.environment_id + 0 == bindparam("environment")
)
_LIVE = select_runs.where(_IS_LIVE)
_IN_PLACES = select(runs.c.supervisor, runs.c.heartbeat_at).where(
    _IS_LIVE,
    runs.c.host == bindparam("host"),
    ~runs.c.is_job,
    func.coalesce(runs.c.waits_for, "start") == "start",
)
_PRUNE_BY, _DUE = bindparam("prune_by", type_=Instant), bindparam("due", type_=Instant)
_UPDATE_TASK = update(tasks).where(tasks.c.id == bindparam("task"))
_NOTE_PRUNING = _UPDATE_TASK.values(
    prune_at=case((tasks.c.prune_at < _PRUNE_BY, tasks.c.prune_at), else_=_PRUNE_BY)
)
_UPDATE_IF_LATEST = _UPDATE_TASK.values(outcome_run_id=bindparam("run")).where(
    or_(
        tasks.c.outcome_at.is_(None),
        tasks.c.outcome_at <= _DUE,
        # An outcome from a wrong clock must not hide the real ones until its time comes.
        tasks.c.outcome_at > bindparam("present", type_=Instant),
    )
)
_NOTE_OUTCOME = _UPDATE_IF_LATEST.values(outcome_at=_DUE)
# A run that was stopped does not show that a failure is over. Its own earlier loss is corrected.
_NOTE_STOP = _UPDATE_IF_LATEST.where(
    or_(
        tasks.c.outcome.is_(None),
        tasks.c.outcome == "succeeded",
        tasks.c.outcome == "stopped",
        tasks.c.outcome_run_id == bindparam("run"),
    )
)


def fetch(tx: Transaction, query: "Select[*tuple[Any, ...]]", values: Any = None) -> list[Run]:
    return [Run(*row) for row in tx.execute(query, values)]


def by_id(tx: Transaction, run_ids: Iterable[int]) -> dict[int, Run]:
    found: dict[int, Run] = {}
    for batch in batches(run_id for run_id in run_ids if 0 < run_id < 2**63):
        rows = fetch(tx, _BY_ID, {"ids": batch, "environment": tx.environment_id})
        found |= {run.id: run for run in rows}
    return found


def current(tx: Transaction, known: Iterable[Run]) -> dict[int, Run]:
    """These runs as they are stored now, by id. One whose row is gone or another's is absent."""
    tokens = {run.id: run.token for run in known}
    return {key: run for key, run in by_id(tx, tokens).items() if run.token == tokens[key]}


def get(tx: Transaction, run_id: int) -> Run | None:
    return by_id(tx, [run_id]).get(run_id)


def live(tx: Transaction, *where: Where) -> list[Run]:
    """Oldest first."""
    found = fetch(tx, _LIVE.where(*where), {"environment": tx.environment_id})
    return sorted(found, key=lambda run: run.id)


def live_of_task(tx: Transaction, task_id: int) -> list[Run]:
    # The sum hides an index that would lead through the whole history.
    return live(tx, runs.c.task_id + 0 == task_id)


def live_of_tasks(tx: Transaction, names: Iterable[str]) -> list[Run]:
    wanted = set(names)
    if len(wanted) == 1:
        # Joined with text, so that no planner comes by way of the task's whole history.
        return live(tx, tasks.c.name + "" == next(iter(wanted)))
    return [run for run in live(tx) if run.name in wanted] if wanted else []


def live_job(tx: Transaction, job_id: str) -> Run | None:
    return next(iter(live(tx, runs.c.job_id == job_id)), None)


def live_before(tx: Transaction, run_id: int) -> list[Run]:
    return live(tx, runs.c.id + 0 < run_id)


def in_places(tx: Transaction, host: str) -> list[tuple[str, datetime]]:
    """The supervisor and the heartbeat of each run that works or is starting on this host."""
    found = tx.execute(_IN_PLACES, {"environment": tx.environment_id, "host": host})
    return [(supervisor, heartbeat_at) for supervisor, heartbeat_at in found]


def add(tx: Transaction, new: Sequence[Run]) -> list[Run]:
    """Insert rows, and return them with their ids."""
    if not new:
        return []
    shared = {"environment_id": tx.environment_id, "output_kept": 0}
    rows = [
        {**dict(zip(_STORED_FIELDS[1:], _all_but_id(run), strict=True)), **shared} for run in new
    ]
    if len(rows) == 1 or not all(run.slot for run in new):
        keys: list[Any] = [tx.execute(insert(runs), row).inserted_primary_key for row in rows]
        return [run._replace(id=key.id) for run, key in zip(new, keys, strict=True)]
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
    """For facts about a run, such as its notes, and not for its state."""
    if any("status" in values or "waits_for" in values for values in changes.values()):
        raise ValueError("a run's state changes only through a named transition")
    tx.update_by_id(runs, changes)


def remove(tx: Transaction, run_ids: Iterable[int]) -> None:
    tx.delete_ids(runs, run_ids)


def renew(tx: Transaction, run_ids: Iterable[int]) -> None:
    tx.update_ids(runs, run_ids, heartbeat_at=tx.now, lapsed_at=None)


def update_task_outcome(tx: Transaction, ended: Sequence[Run]) -> None:
    """Note on the tasks of these ended rows their latest outcome, and when to prune."""
    if not ended:
        return
    tx.execute(
        _NOTE_PRUNING,
        [
            {
                "task": run.task_id,
                "prune_by": tx.now if run.output_size > _HEAVY_OUTPUT else tx.now + _PRUNE_WITHIN,
            }
            for run in ended
        ],
    )
    outcomes: dict[Update, list[dict[str, Any]]] = {}
    for run in ended:
        if (run.status != "skipped" or run.is_trouble) and not _leaves_outcome(tx, run):
            # A run for an old slot gives way to a live one that began before it and ends later.
            statement = _UPDATE_IF_LATEST if run.asked_slot else _NOTE_OUTCOME
            outcomes.setdefault(_NOTE_STOP if run.status == "stopped" else statement, []).append(
                {
                    "task": run.task_id,
                    # A catch-up is the latest outcome, however long ago it was due.
                    "due": run.started_at or run.due_at,
                    "present": tx.now + CLOCK_TOLERANCE,
                    "outcome": run.outcome,
                    "run": run.id,
                }
            )
    for statement, values in outcomes.items():
        tx.execute(statement, values)
    for batch in batches(run.task_id for run in ended if run.cause == "condition"):
        resolved = tasks.c.id.in_(batch), tasks.c.outcome == "condition_error"
        tx.execute(update(tasks).where(*resolved).values(outcome=None))


def _leaves_outcome(tx: Transaction, run: Run) -> bool:
    """Whether it is for an old slot, and so says nothing of the trouble that its task is in."""
    if not run.asked_slot:
        return False
    query = select_runs.where(tasks.c.id == run.task_id, runs.c.id == tasks.c.outcome_run_id)
    known = next((row for row in fetch(tx, query) if row.is_trouble), None)
    if known and run.succeeded:
        return not run.mends(known.last_slot)
    return bool(known and known.status in FAILURES and known.last_slot > run.asked_slot)
