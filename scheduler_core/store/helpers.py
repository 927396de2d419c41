"""Shapes of statement that several tables need."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

from sqlalchemy import Table, bindparam, update

from scheduler_core.store.database import Transaction

T = TypeVar("T")


def batches(items: Iterable[T], size: int = 2000) -> Iterator[Sequence[T]]:
    """Lists short enough for an IN clause on every database."""
    listed = list(items)
    return (listed[start : start + size] for start in range(0, len(listed), size))


def update_by_id(tx: Transaction, table: Table, changes: Mapping[int, Mapping[str, Any]]) -> None:
    """One statement for all the rows that change the same columns."""
    alike: dict[frozenset[str], list[dict[str, Any]]] = {}
    for row_id, values in changes.items():
        if values:
            alike.setdefault(frozenset(values), []).append({"row_id": row_id, **values})
    for rows in alike.values():
        tx.connection.execute(update(table).where(table.c.id == bindparam("row_id")), rows)
