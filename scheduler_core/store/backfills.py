"""Backfills and their slots. A slot keeps its result here after its run has been pruned."""

from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import Select, bindparam, func, select

from scheduler_core.errors import NotFoundError
from scheduler_core.store.models import Backfill, BackfillSlot, Run
from scheduler_core.store.tables import backfill_slots, backfills
from scheduler_core.store.transaction import Transaction, Where

UNFINISHED = ("waiting", "live")
# Any other skip is one that the task's definition asks for.
_BY_CAUSE = {"dependency": "blocked", "upstream_skipped": "blocked", "condition_error": "failed"}
_BY_CAUSE |= dict.fromkeys(("cancelled", "removed"), "cancelled")

_row, _slot = backfills.c, backfill_slots.c
_OPEN = (
    select(*(_row[field] for field in Backfill._fields))
    .where(_row.environment_id == bindparam("environment"), _row.ended_at.is_(None))
    .order_by(_row.id)
)
_OF_TASK: "Select[*tuple[Any, ...]]" = (
    select(*(_slot[field] for field in BackfillSlot._fields), _row.ended_at)
    .join_from(backfills, backfill_slots, _slot.backfill_id == _row.id)
    .where(_row.environment_id == bindparam("environment"), _row.task == bindparam("name"))
    .where(_slot.slot >= bindparam("first"), _slot.slot <= bindparam("last"))
)


def add(tx: Transaction, new: Backfill, slots: Iterable[tuple[datetime, str]]) -> Backfill:
    """Each slot comes with its scope."""
    values = new._asdict() | {"environment_id": tx.environment_id}
    del values["id"]
    key = tx.execute(backfills.insert(), values).inserted_primary_key
    new = new._replace(id=key[0] if key else 0)
    tx.insert(backfill_slots, *(BackfillSlot(new.id, *each)._asdict() for each in slots))
    return new


def require(tx: Transaction, backfill_id: int) -> Backfill:
    found = tx.select(Backfill, backfills, _row.id == backfill_id) if backfill_id < 2**63 else []
    if not found:
        raise NotFoundError(f"There is no backfill {backfill_id}.")
    return found[0]


def unfinished(tx: Transaction) -> list[Backfill]:
    """Oldest first."""
    return [Backfill(*row) for row in tx.execute(_OPEN, {"environment": tx.environment_id})]


def newest(tx: Transaction, limit: int, name: str | None = None) -> list[Backfill]:
    named = [] if name is None else [_row.task == name]
    return tx.select(Backfill, backfills, *named, by=[_row.id.desc()], limit=limit)


def counts(tx: Transaction, ids: Collection[int]) -> dict[int, dict[str, int]]:
    """How many slots of each backfill have each status."""
    query = select(_slot.backfill_id, _slot.status, func.count()).where(_slot.backfill_id.in_(ids))
    found: dict[int, dict[str, int]] = {}
    for backfill_id, status, count in tx.execute(query.group_by(_slot.backfill_id, _slot.status)):
        found.setdefault(backfill_id, {})[status] = count
    return found


def slots(
    tx: Transaction,
    backfill_id: int,
    statuses: Collection[str] = (),
    *,
    scopes: Collection[str] = (),
    limit: int | None = None,
) -> list[BackfillSlot]:
    """Oldest first."""
    wanted = [_slot.backfill_id == backfill_id]
    wanted += [_slot.status.in_(statuses)] if statuses else []
    wanted += [_slot.scope.in_(scopes)] if scopes else []
    return tx.select(BackfillSlot, backfill_slots, *wanted, by=[_slot.slot], limit=limit)


def slots_of_task(
    tx: Transaction, name: str, first: datetime, last: datetime
) -> list[tuple[BackfillSlot, bool]]:
    """Those of all its backfills in a period, each with whether that backfill is unfinished."""
    values = {"environment": tx.environment_id, "name": name, "first": first, "last": last}
    return [(BackfillSlot(*row), not ended_at) for *row, ended_at in tx.execute(_OF_TASK, values)]


def follow_runs(tx: Transaction, written: Sequence[Run]) -> None:
    """Call this with runs that have just been added, or have ended."""
    own = [run for run in written if run.trigger == "backfill" and run.request_id]
    for run in own:
        status = "live" if run.is_live else _BY_CAUSE.get(run.cause or "", run.status)
        this = _slot.backfill_id == run.request_id, _slot.slot == run.asked_slot
        tx.update(
            backfill_slots, *this, _slot.scope.in_(["", run.scope]), status=status, run_id=run.id
        )
    end_if_done(tx, {run.request_id or 0 for run in own if not run.is_live})


def set_status(tx: Transaction, slot: BackfillSlot, status: str) -> None:
    this = _slot.backfill_id == slot.backfill_id, _slot.slot == slot.slot, _slot.scope == slot.scope
    tx.update(backfill_slots, *this, status=status)


def give_up_waiting(tx: Transaction, backfill_id: int, status: str, *where: Where) -> int:
    """Give this status to the slots that have no run yet. Returns how many there were."""
    waiting = _slot.backfill_id == backfill_id, _slot.status == "waiting"
    return tx.update(backfill_slots, *waiting, *where, status=status)


def give_up_on_other_hosts(tx: Transaction, backfill_id: int, in_service: Collection[str]) -> int:
    return give_up_waiting(tx, backfill_id, "missed", _slot.scope.not_in(["", *in_service]))


def note_stop(tx: Transaction, backfill_id: int, cause: str, reason: str) -> None:
    tx.update_ids(backfills, [backfill_id], cause=cause, reason=reason)


def end_if_done(tx: Transaction, ids: Collection[int]) -> None:
    for backfill_id in ids:
        left = select(_slot.slot).where(_slot.backfill_id == backfill_id)
        if tx.execute(left.where(_slot.status.in_(UNFINISHED)).limit(1)).first() is None:
            tx.update(backfills, _row.id == backfill_id, _row.ended_at.is_(None), ended_at=tx.now)


def prune(tx: Transaction, before: datetime) -> None:
    old = [each.id for each in tx.select(Backfill, backfills, _row.ended_at < before)]
    tx.delete_ids(backfill_slots, old, "backfill_id")
    tx.delete_ids(backfills, old)
