"""Writing many rows in few statements, where a server's driver would send one for each row."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from sqlalchemy import (
    ARRAY,
    JSON,
    BindParameter,
    Column,
    ColumnElement,
    Dialect,
    Executable,
    Table,
    Text,
    bindparam,
    case,
    cast,
    func,
    select,
)

from scheduler_core.store.connection.drivers import to_json
from scheduler_core.store.transaction import Transaction, Values, batches

# Fewer rows are not worth building a statement for.
_MANY = 25
_ROWS_IN_AN_UPDATE = 100
_Columns = tuple[str, ...]


def ids(name: str) -> BindParameter[Any]:
    """For IN. The numbers go into the statement's text, which halves the cost of a long list."""
    return bindparam(name, literal_execute=True)


def insert(tx: Transaction, table: Table, rows: Sequence[Values]) -> None:
    """As `Transaction.insert`. MySQL's drivers join the rows by themselves."""
    if len(rows) < _MANY or not _takes_arrays(tx.connection.dialect, rows):
        tx.insert(table, *rows)
        return
    shared, varying = _split(rows)
    if "environment_id" in table.c:
        shared["environment_id"] = tx.environment_id
    arrays = {name: _array(table.c[name], [row[name] for row in rows]) for name in varying}
    values = _named(shared, "all") | _named(arrays, "each")
    tx.execute(_insert(table, tuple(shared), varying), values)


def update_by_id(tx: Transaction, table: Table, changes: Mapping[int, Values]) -> None:
    """As `Transaction.update_by_id`, for rows that all change the same columns."""
    # SQLite is in this process, and quickest with a short statement for each row.
    if len(changes) < _MANY or tx.connection.dialect.name == "sqlite":
        tx.update_by_id(table, changes)
        return
    rows = [{**values, "id": row_id} for row_id, values in changes.items()]
    shared, varying = _split(rows)
    # Repeating a row fills the last statement, so that it too is the one that is built already.
    rows += rows[-1:] * (-len(rows) % _ROWS_IN_AN_UPDATE)
    values = [
        {f"{name}_{n}": row[name] for n, row in enumerate(batch) for name in varying}
        | _named(shared, "all")
        for batch in batches(rows, _ROWS_IN_AN_UPDATE)
    ]
    tx.execute(_update(table, tuple(shared), varying), values)


def _takes_arrays(dialect: Dialect, rows: Sequence[Values]) -> bool:
    if dialect.driver != "pg8000":
        return dialect.name == "postgresql"
    # It leaves the text "null" unquoted in an array, where the server reads it as NULL.
    texts = (value for row in rows for value in row.values() if isinstance(value, str))
    return "null" not in map(str.lower, texts)


def _split(rows: Sequence[Values]) -> tuple[dict[str, Any], _Columns]:
    """The values that all rows have, which are sent once, and the other columns."""
    first = rows[0]
    differing = (name for name in first if any(row[name] != first[name] for row in rows))
    # If the rows are all equal, nothing else would say how many they are.
    varying = tuple(differing) or tuple(first)
    return {name: value for name, value in first.items() if name not in varying}, varying


def _named(values: Values, suffix: str) -> dict[str, Any]:
    return {f"{name}_{suffix}": value for name, value in values.items()}


def _parameters(table: Table, names: _Columns, suffix: int | str) -> dict[str, BindParameter[Any]]:
    return {name: bindparam(f"{name}_{suffix}", type_=table.c[name].type) for name in names}


def _array(column: Column[Any], values: list[Any]) -> list[Any]:
    """JSON is sent as text, since a list in an array would pass for one more dimension."""
    if isinstance(column.type, JSON):
        return [None if value is None else to_json(value) for value in values]
    return values


def _unnested(column: Column[Any]) -> ColumnElement[Any]:
    name = f"{column.name}_each"
    if isinstance(column.type, JSON):
        return cast(func.unnest(bindparam(name, type_=ARRAY(Text))), JSON)
    return func.unnest(bindparam(name, type_=ARRAY(column.type)))


@cache
def _insert(table: Table, shared: _Columns, varying: _Columns) -> Executable:
    arrays = (_unnested(table.c[name]) for name in varying)
    rows = select(*_parameters(table, shared, "all").values(), *arrays)
    return table.insert().from_select([*shared, *varying], rows)


@cache
def _update(table: Table, shared: _Columns, varying: _Columns) -> Executable:
    rows = [_parameters(table, varying, n) for n in range(_ROWS_IN_AN_UPDATE)]
    by_id = {
        name: case(*((row["id"], row[name]) for row in rows), value=table.c.id, else_=table.c[name])
        for name in varying
        if name != "id"
    }
    these = table.c.id.in_([row["id"] for row in rows])
    return table.update().where(these).values({**_parameters(table, shared, "all"), **by_id})
