"""A transaction, and the plain statements that most tables need."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import Any, TypeVar

from sqlalchemy import ColumnElement, Connection, CursorResult, Executable, Table, bindparam, select

T = TypeVar("T")
Where = ColumnElement[bool]
Values = Mapping[str, Any]


@dataclass(eq=False, repr=False)
class Transaction:
    """`select`, `insert`, `update` and `delete` keep to its environment. Those by id do not."""

    connection: Connection
    environment_id: int
    # By the database's clock.
    now: datetime
    # The furthest that any host has settled.
    settled_through: datetime | None
    # See `Adjustments` for these two.
    seed: str = ""
    stamp: str | None = None
    # Set while each task's writes are kept apart: see isolation.py.
    on_rejected: Callable[[Any, str], None] | None = None

    def execute(
        self, statement: Executable, values: Any = None
    ) -> "CursorResult[*tuple[Any, ...]]":
        return self.connection.execute(statement, values)

    def ours(self, table: Table) -> Where:
        return table.c.environment_id == self.environment_id

    def select(
        self, model: type[T], table: Table, *where: Where, by: Any = (), limit: int | None = None
    ) -> list[T]:
        """`model` is a named tuple whose fields are columns, and `by` is the order."""
        query = select(*(table.c[field] for field in model._fields))  # type: ignore[attr-defined]
        query = query.where(*self._scope(table), *where).order_by(*by).limit(limit)
        return [model(*row) for row in self.execute(query)]

    def insert(self, table: Table, *rows: Values) -> None:
        scope = {"environment_id": self.environment_id} if self._scope(table) else {}
        if rows:
            self.execute(_insert(table), [{**scope, **row} for row in rows])

    def update(self, table: Table, *where: Where, **values: Any) -> int:
        statement = table.update().where(*self._scope(table), *where)
        return self.execute(statement.values(values)).rowcount

    def delete(self, table: Table, *where: Where) -> int:
        return self.execute(table.delete().where(*self._scope(table), *where)).rowcount

    def update_by_id(self, table: Table, changes: Mapping[int, Values]) -> None:
        """One statement for all the rows that change the same columns."""
        alike: dict[frozenset[str], list[Values]] = {}
        for row_id, values in changes.items():
            if values:
                alike.setdefault(frozenset(values), []).append({"row_id": row_id, **values})
        for rows in alike.values():
            self.execute(_update_by_id(table), rows)

    def update_ids(self, table: Table, ids: Iterable[int], **values: Any) -> None:
        for batch in batches(ids):
            self.execute(table.update().where(table.c.id.in_(batch)).values(values))

    def delete_ids(self, table: Table, ids: Iterable[int], column: str = "id") -> None:
        for batch in batches(ids):
            self.execute(table.delete().where(table.c[column].in_(batch)))

    def _scope(self, table: Table) -> list[Where]:
        return [self.ours(table)] if "environment_id" in table.c else []


@cache
def _insert(table: Table) -> Executable:
    return table.insert()


@cache
def _update_by_id(table: Table) -> Executable:
    return table.update().where(table.c.id == bindparam("row_id"))


def batches(items: Iterable[T], size: int = 2000) -> Iterator[Sequence[T]]:
    """Lists short enough for an IN clause on every database."""
    listed = list(items)
    return (listed[start : start + size] for start in range(0, len(listed), size))
