"""The API's locks: listing and clearing them."""

from scheduler_core.actions.locks import Risk, clear_locks, second_copy_warning
from scheduler_core.errors import RefusedError
from scheduler_core.status.as_json import JsonObject, lock_json
from scheduler_core.status.tasks import read_snapshot
from scheduler_core.store.models import Lock
from scheduler_core.web import params
from scheduler_core.web.context import current


def index() -> list[JsonObject]:
    return [
        lock_json(lock, current.zone) | {"holder": liveness}
        for of_task in read_snapshot(current.engine).locks.values()
        for lock, liveness in of_task
    ]


def clear_one(run_id: int) -> JsonObject:
    found = clear_locks(current.engine, current.actor, run_id=run_id, despite=_despite())
    if not found.cleared:
        alive = f"Run {run_id} is alive, so its lock was kept. Stop it, or pass `force`."
        raise RefusedError(alive if found.kept else f"Run {run_id} holds no lock.")
    return _cleared_json(found.cleared[0])


def clear() -> JsonObject:
    found = clear_locks(
        current.engine, current.actor, name=params.optional("name"), despite=_despite()
    )
    return {
        "cleared": [_cleared_json(lock) for lock in found.cleared],
        "kept": [lock_json(lock, current.zone) for lock in found.kept],
    }


def _despite() -> Risk:
    return "alive" if params.flag("force") else "silent"


def _cleared_json(lock: Lock) -> JsonObject:
    return lock_json(lock, current.zone) | {"warning": second_copy_warning(lock.run)}
