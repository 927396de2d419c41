"""Who did what, when and why."""

from sqlalchemy import insert

from scheduler_core.store.database import Transaction
from scheduler_core.store.records import Actor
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
