"""The overlap locks that are held, and clearing them."""

from werkzeug.wrappers import Response

from scheduler_core.actions.locks import clear_locks
from scheduler_core.errors import RefusedError
from scheduler_core.status.tasks import read_snapshot
from scheduler_core.text import counted
from scheduler_core.web import params
from scheduler_core.web.context import current
from scheduler_core.web.responses import done, page

_PAGE_SIZE = 50


def index() -> Response:
    snapshot = read_snapshot(current.engine)
    held = [lock for locks in snapshot.locks.values() for lock in locks]
    held.sort(key=lambda each: (not each.is_stuck, each.lock.acquired_at))
    stuck = sum(each.is_stuck for each in held)
    return page("locks", snapshot, paged=params.Paged(held, _PAGE_SIZE), stuck=stuck)


def clear(run_id: int) -> Response:
    force = params.text("force") == "yes"
    cleared, kept = clear_locks(current.engine, current.actor, run_id=run_id, force=force)
    if kept:
        raise RefusedError(f"Run {run_id} is alive, so its lock was kept. Stop the run first.")
    if not cleared:
        raise RefusedError(f"Run {run_id} no longer holds a lock, so nothing was cleared.")
    return done(f"Cleared the lock of {cleared[0].run.name}.")


def clear_stuck() -> Response:
    cleared, kept = clear_locks(current.engine, current.actor)
    alive = f" Kept {counted(len(kept), 'live lock')}." if kept else ""
    return done(f"Cleared {counted(len(cleared), 'stuck lock')}.{alive}")
