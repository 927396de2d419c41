"""The overlap locks that are held, and clearing them."""

from collections import Counter
from typing import cast

from werkzeug.wrappers import Response

from scheduler_core.actions.locks import ClearResult, Risk, clear_locks, second_copy_warning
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
    return page("locks", snapshot, paged=params.Paged(held, _PAGE_SIZE))


def clear(run_id: int) -> Response:
    cleared, kept = _clear(run_id=run_id)
    if kept:
        raise RefusedError(f"The lock was kept. {second_copy_warning(kept[0].run)}")
    if not cleared:
        raise RefusedError(f"Run {run_id} no longer holds a lock, so nothing was cleared.")
    return done(f"Cleared the lock of {cleared[0].run.name}.")


def clear_stuck() -> Response:
    cleared, kept = _clear()
    kinds = Counter("silent lock" if lock.run.is_gone else "live lock" for lock in kept)
    left = "".join(f" Kept {counted(count, kind)}." for kind, count in kinds.items())
    return done(f"Cleared {counted(len(cleared), 'stuck lock')}.{left}")


def _clear(run_id: int | None = None) -> ClearResult:
    """`despite` is the state of the holder that the admin was warned of."""
    despite = params.choice("despite", ("silent", "alive") if run_id else ("silent",), "dead")
    return clear_locks(current.engine, current.actor, run_id=run_id, despite=cast(Risk, despite))
