"""Writing many rows in few statements.

Given a list of rows, a server's driver may send a statement for each. These put a hundred rows into
one, which is built once, and send a value only once if all rows have it.
"""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from sqlalchemy import BindParameter, Executable, Table, bindparam, case

from scheduler_core.store.transaction import Transaction, Values, batches

_ROWS = 100
_Columns = tuple[str, ...]


def insert(tx: Transaction, table: Table, rows: Sequence[Values]) -> None:
    """As `Transaction.insert`. The rows have the same columns, and get ids in their order."""
    whole = len(rows) // _ROWS * _ROWS if _is_server(tx) else 0
    if whole:
        shared, varying = _split(rows)
        if "environment_id" in table.c:
            shared["environment_id"] = tx.environment_id
        values = [_numbered(shared, varying, batch) for batch in batches(rows[:whole], _ROWS)]
        tx.execute(_insert(table, tuple(shared), varying), values)
    tx.insert(table, *rows[whole:])


def update_by_id(tx: Transaction, table: Table, changes: Mapping[int, Values]) -> None:
    """As `Transaction.update_by_id`, for rows that change the same columns."""
    rows = [{**values, "id": row_id} for row_id, values in changes.items()]
    whole = len(rows) // _ROWS * _ROWS if _is_server(tx) else 0
    if whole:
        shared, varying = _split(rows)
        values = [_numbered(shared, varying, batch) for batch in batches(rows[:whole], _ROWS)]
        tx.execute(_update(table, tuple(shared), varying), values)
    tx.update_by_id(table, {row["id"]: changes[row["id"]] for row in rows[whole:]})


def _is_server(tx: Transaction) -> bool:
    """SQLite is in this process, and quickest with one short statement for each row."""
    return tx.connection.dialect.name != "sqlite"


def _split(rows: Sequence[Values]) -> tuple[dict[str, Any], _Columns]:
    """The values that all rows have, and the other columns."""
    first = rows[0]
    varying = tuple(name for name in first if any(row[name] != first[name] for row in rows))
    return {name: value for name, value in first.items() if name not in varying}, varying


def _numbered(shared: Values, varying: _Columns, rows: Sequence[Values]) -> Values:
    own = {f"{name}_{n}": row[name] for n, row in enumerate(rows) for name in varying}
    return own | {f"{name}_all": value for name, value in shared.items()}


def _parameters(table: Table, names: _Columns, suffix: int | str) -> dict[str, BindParameter[Any]]:
    return {name: bindparam(f"{name}_{suffix}", type_=table.c[name].type) for name in names}


@cache
def _insert(table: Table, shared: _Columns, varying: _Columns) -> Executable:
    common = _parameters(table, shared, "all")
    return table.insert().values([common | _parameters(table, varying, n) for n in range(_ROWS)])


@cache
def _update(table: Table, shared: _Columns, varying: _Columns) -> Executable:
    rows = [_parameters(table, varying, n) for n in range(_ROWS)]
    by_id = {
        name: case(*((row["id"], row[name]) for row in rows), value=table.c.id, else_=table.c[name])
        for name in varying
        if name != "id"
    }
    these = table.c.id.in_([row["id"] for row in rows])
    return table.update().where(these).values({**_parameters(table, shared, "all"), **by_id})
