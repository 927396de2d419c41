"""Reading and writing runs. A change of state goes through transitions.py."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from functools import cache
from operator import attrgetter
from typing import Any, TypeVar

from sqlalchemy import Select, bindparam, func, insert, select

from scheduler_core.store import bulk
from scheduler_core.store.models import FAILURES, LIVE, Run
from scheduler_core.store.tables import runs, tasks
from scheduler_core.store.transaction import Transaction, Where, batches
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
_HIGHEST_ID = select(func.max(runs.c.id))
_SLOTS_ABOVE = select(runs.c.id, runs.c.task_id, runs.c.scope, runs.c.slot).where(
    runs.c.id > bindparam("id")
)
_STATE_FIELDS = ("prune_at", "outcome", "outcome_run_id", "outcome_at")
_TASK_STATES = select(tasks.c.id, *(tasks.c[field] for field in _STATE_FIELDS)).where(
    tasks.c.id.in_(bulk.ids("ids"))
)

# MariaDB makes a join of a longer list, and then reads each task's whole history.
TASKS_IN_A_RANGE = 999
# A statement looks up each of its slots for each of its tasks.
_SLOTS_AT_ONCE = 25
_Query = TypeVar("_Query", bound="Select[*tuple[Any, ...]]")


def with_index(query: _Query, name: str) -> _Query:
    """Without the hint, MariaDB walks to an instant from one end of the task's history."""
    for dialect in ("mysql", "mariadb"):
        query = query.with_hint(runs, f"FORCE INDEX ({name})", dialect)
    return query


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
    # Most columns are null in all of them, and each that is sent costs time for every row.
    columns = zip(_STORED_FIELDS[1:], zip(*map(_all_but_id, new), strict=True), strict=True)
    filled = {name: values for name, values in columns if values.count(None) < len(new)}
    shared = {"environment_id": tx.environment_id, "output_kept": 0}
    rows = [
        dict(zip(filled, row, strict=True), **shared) for row in zip(*filled.values(), strict=True)
    ]
    if len(rows) == 1 or not all(run.slot for run in new):
        keys: list[Any] = [tx.execute(insert(runs), row).inserted_primary_key for row in rows]
        return [run._replace(id=key.id) for run, key in zip(new, keys, strict=True)]
    # MySQL cannot return the ids of many rows. They are above all earlier ones.
    highest = tx.connection.scalar(_HIGHEST_ID) or 0
    bulk.insert(tx, runs, rows)
    added = tx.execute(_SLOTS_ABOVE, {"id": highest})
    ids = {(task_id, scope, slot): run_id for run_id, task_id, scope, slot in added}
    return [run._replace(id=ids[run.task_id, run.scope, run.slot]) for run in new]


SlotKey = tuple[int, str, datetime | None]


def at_slots(tx: Transaction, keys: Iterable[SlotKey]) -> dict[SlotKey, Run]:
    """The rows that claim these slots, by task id, scope and slot."""
    wanted = set(keys)
    by_scope: dict[str, dict[datetime, list[int]]] = {}
    for task_id, scope, slot in wanted:
        if slot:
            by_scope.setdefault(scope, {}).setdefault(slot, []).append(task_id)
    ids = []
    for scope, task_ids in by_scope.items():
        for slots in batches(sorted(task_ids), _SLOTS_AT_ONCE):
            for some in batches({n for slot in slots for n in task_ids[slot]}, TASKS_IN_A_RANGE):
                found = tx.execute(
                    _select_at_slots(), {"tasks": some, "scope": scope, "slots": slots}
                )
                ids += [n for n, task_id, slot in found if (task_id, scope, slot) in wanted]
    return {(run.task_id, run.scope, run.slot): run for run in by_id(tx, ids).values()}


@cache
def _select_at_slots() -> "Select[*tuple[Any, ...]]":
    query = select(runs.c.id, runs.c.task_id, runs.c.slot).where(
        runs.c.task_id.in_(bindparam("tasks")),
        runs.c.scope == bindparam("scope"),
        runs.c.slot.in_(bindparam("slots")),
    )
    return with_index(query, "schedule_runs_slot")


def change(tx: Transaction, changes: Mapping[int, Mapping[str, Any]]) -> None:
    """For facts about a run, such as its notes, and not for its state."""
    if any("status" in values or "waits_for" in values for values in changes.values()):
        raise ValueError("a run's state changes only through a named transition")
    tx.update_by_id(runs, changes)


def extend(tx: Transaction, folded: Iterable[Run]) -> None:
    """Store that these skips or misses stand for more slots."""
    changes = {run.id: {"due_at": run.due_at, "slot_count": run.slot_count} for run in folded}
    bulk.update_by_id(tx, runs, changes)


def remove(tx: Transaction, run_ids: Iterable[int]) -> None:
    tx.delete_ids(runs, run_ids)


def renew(tx: Transaction, run_ids: Iterable[int]) -> None:
    tx.update_ids(runs, run_ids, heartbeat_at=tx.now, lapsed_at=None)


def update_task_outcome(tx: Transaction, ended: Sequence[Run]) -> None:
    """Note on the tasks of these ended rows their latest outcome, and when to prune."""
    states: dict[int, dict[str, Any]] = {}
    for batch in batches({run.task_id for run in ended}):
        for task_id, *values in tx.execute(_TASK_STATES, {"ids": batch}):
            states[task_id] = dict(zip(_STATE_FIELDS, values, strict=True))
    known = [(run, states[run.task_id]) for run in ended if run.task_id in states]
    for run, state in known:
        prune_by = tx.now if run.output_size > _HEAVY_OUTPUT else tx.now + _PRUNE_WITHIN
        state["prune_at"] = min(state["prune_at"] or prune_by, prune_by)
        if (run.status != "skipped" or run.is_trouble) and not _leaves_outcome(tx, run):
            _note_outcome(state, run, tx.now)
    for run, state in known:
        if run.cause == "condition" and state["outcome"] == "condition_error":
            state["outcome"] = None
    bulk.update_by_id(tx, tasks, states)


def _note_outcome(state: dict[str, Any], run: Run, now: datetime) -> None:
    # A catch-up is the latest outcome, however long ago it was due.
    at = run.started_at or run.due_at
    # An outcome from a wrong clock must not hide the real ones until its time comes.
    if state["outcome_at"] and at < state["outcome_at"] <= now + CLOCK_TOLERANCE:
        return
    if run.status == "stopped":
        # It does not show that a failure is over. Its own earlier loss is corrected.
        is_failing = state["outcome"] not in (None, "succeeded", "stopped")
        if is_failing and state["outcome_run_id"] != run.id:
            return
    # A run for an old slot gives way to a live one that began before it and ends later.
    elif not run.asked_slot:
        state["outcome_at"] = at
    state.update(outcome=run.outcome, outcome_run_id=run.id)


def _leaves_outcome(tx: Transaction, run: Run) -> bool:
    """Whether it is for an old slot, and so says nothing of the trouble that its task is in."""
    if not run.asked_slot:
        return False
    query = select_runs.where(tasks.c.id == run.task_id, runs.c.id == tasks.c.outcome_run_id)
    known = next((row for row in fetch(tx, query) if row.is_trouble), None)
    if known and run.succeeded:
        return not run.mends(known.last_slot)
    return bool(known and known.status in FAILURES and known.last_slot > run.asked_slot)
