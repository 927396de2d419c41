"""The log of who did what, newest first. `before` is the id of the previous page's last entry."""

from scheduler_core.engine import Engine
from scheduler_core.store import activity
from scheduler_core.store.models import Activity


def list_activity(engine: Engine, limit: int, before: int | None) -> list[Activity]:
    with engine.store.read() as tx:
        return activity.newest(tx, limit, before=before)
