"""Who did what, when and why."""

from sqlalchemy import select

from scheduler_core.store.models import Activity, Actor
from scheduler_core.store.tables import activity
from scheduler_core.store.transaction import Transaction


def log(
    tx: Transaction,
    actor: Actor,
    action: str,
    *,
    task: str | None = None,
    run_id: int | None = None,
    detail: str | None = None,
) -> None:
    who = {"at": tx.now, "actor": actor.name, "via": actor.via}
    tx.insert(activity, {**who, "action": action, "task": task, "run_id": run_id, "detail": detail})


def newest(tx: Transaction, limit: int, *, before: int | None = None) -> list[Activity]:
    """`before` is the id of the last entry of the previous page."""
    row, last = activity.c, activity.alias().c
    at = select(last.at).where(last.id == before).scalar_subquery()
    older = [] if before is None else [row.at <= at, (row.at < at) | (row.id < before)]
    return tx.select(Activity, activity, *older, by=[row.at.desc(), row.id.desc()], limit=limit)
