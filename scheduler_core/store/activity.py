"""Who did what, when and why."""

from sqlalchemy import insert, select

from scheduler_core.store.database import Transaction
from scheduler_core.store.models import Activity, Actor
from scheduler_core.store.tables import activity


def log(
    tx: Transaction,
    actor: Actor,
    action: str,
    *,
    task: str | None = None,
    run_id: int | None = None,
    detail: str | None = None,
) -> None:
    who = {"environment_id": tx.environment_id, "at": tx.now, "actor": actor.name, "via": actor.via}
    what = {"action": action, "task": task, "run_id": run_id, "detail": detail}
    tx.connection.execute(insert(activity), who | what)


def newest(tx: Transaction, limit: int, *, before: int | None = None) -> list[Activity]:
    """`before` is the id of the last entry of the previous page."""
    query = select(*(activity.c[field] for field in Activity._fields)).where(
        activity.c.environment_id == tx.environment_id
    )
    if before is not None:
        last = activity.alias()
        at = select(last.c.at).where(last.c.id == before).scalar_subquery()
        query = query.where(activity.c.at <= at, (activity.c.at < at) | (activity.c.id < before))
    ordered = query.order_by(activity.c.at.desc(), activity.c.id.desc())
    return [Activity(*row) for row in tx.connection.execute(ordered.limit(limit))]
