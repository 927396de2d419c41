"""Keeping one task's rejected write from undoing those of the others.

A transaction first writes for all its tasks at once. Only if that is rejected is it repeated with a
savepoint around each task's part.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from sqlalchemy.exc import DBAPIError, InterfaceError, OperationalError, StatementError

from scheduler_core.errors import SchedulerError, StoreError
from scheduler_core.store.database import Store
from scheduler_core.store.transaction import Transaction

T = TypeVar("T")
R = TypeVar("R")

# MySQL's drivers count these among the outages: a bad value, a trigger, and two failed checks.
_MYSQL_REJECTIONS = (1292, 1366, 1644, 3819, 4025)
_SQLITE_OUTAGES = ("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_FULL", "SQLITE_IOERR")


def write_isolating(
    store: Store, work: Callable[[Transaction], T], on_rejected: Callable[[Any, str], None]
) -> T:
    """Commit `work`, which may be called twice. `on_rejected` gets an item and the cause."""
    try:
        with store.write() as tx:
            return work(tx)
    except Exception as error:
        if not _is_rejection(error):
            raise
    with store.write() as tx:
        tx.on_rejected = on_rejected
        return work(tx)


def separately(
    tx: Transaction, items: Sequence[T], write: Callable[[Sequence[T]], list[R]]
) -> list[R]:
    """What `write` returns for these items, less those whose writes are rejected."""
    if tx.on_rejected is None:
        return write(items) if items else []
    written: list[R] = []
    for item in items:
        try:
            with tx.connection.begin_nested():
                written += write([item])
        except Exception as error:
            if not _is_rejection(error):
                raise
            cause = error.orig if isinstance(error, StatementError) else error
            tx.on_rejected(item, f"{type(cause).__name__}: {cause}".partition("\n")[0])
    return written


def may_pass(error: StoreError) -> bool:
    """Whether the database may be back in a moment, unlike one whose path or schema is wrong."""
    cause = error.__cause__
    if not isinstance(cause, DBAPIError) or _is_rejection(cause):
        return False
    sqlite_code = getattr(cause.orig, "sqlite_errorname", None)
    return sqlite_code is None or sqlite_code.startswith(_SQLITE_OUTAGES)


def _is_rejection(error: BaseException | None) -> bool:
    """Whether the fault lies in what was written, and not in the database."""
    if isinstance(error, StoreError):
        return isinstance(error.__cause__, StatementError) and _is_rejection(error.__cause__)
    if isinstance(error, OperationalError):
        return bool(error.orig and error.orig.args and error.orig.args[0] in _MYSQL_REJECTIONS)
    if isinstance(error, DBAPIError):
        return not (error.connection_invalidated or isinstance(error, InterfaceError))
    return not isinstance(error, SchedulerError)
