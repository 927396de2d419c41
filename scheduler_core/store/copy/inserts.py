"""Writing a batch in each database's fastest way. SQLAlchemy's own takes several times as long."""

import io
import json
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from typing import Any

from sqlalchemy import JSON, Column, Connection, Dialect, LargeBinary

from scheduler_core.store.connection.drivers import to_json
from scheduler_core.store.copy.batches import Batch
from scheduler_core.store.types import Instant

_COPY_ESCAPES = str.maketrans({"\\": "\\\\", "\n": "\\n", "\r": "\\r", "\t": "\\t"})


def insert_batch(conn: Connection, batch: Batch) -> None:
    dialect = conn.dialect
    quote = dialect.identifier_preparer.quote
    names, columns = [], []
    for column, values in zip(batch.columns, zip(*batch.rows, strict=True), strict=True):
        # Most columns of a run are NULL in most batches.
        if column.server_default is not None or values.count(None) < len(values):
            names.append(quote(column.name))
            columns.append(_converted(column, values, dialect))
    into = f"{quote(batch.columns[0].table.name)} ({', '.join(names)})"
    if dialect.name == "postgresql":
        _copy_in(conn, f"COPY {into} FROM STDIN", columns)
    else:
        marks = ", ".join(["?" if dialect.paramstyle == "qmark" else "%s"] * len(names))
        rows = list(zip(*columns, strict=True))
        conn.exec_driver_sql(f"INSERT INTO {into} VALUES ({marks})", rows)


def _converted(column: Column[Any], values: Sequence[Any], dialect: Dialect) -> Sequence[Any]:
    convert: Callable[[Any], Any] | None = None
    if isinstance(column.type, JSON):
        convert = None if dialect.name == "sqlite" else _for_a_server
    elif not isinstance(column.type, Instant | LargeBinary):
        convert = column.type.dialect_impl(dialect).bind_processor(dialect)
    return _each(convert, values) if convert else values


def _each(convert: Callable[[Any], Any], values: Sequence[Any], null: Any = None) -> list[Any]:
    """Most values repeat, and are converted once."""
    converted = {value: null if value is None else convert(value) for value in set(values)}
    return list(map(converted.__getitem__, values))


def _for_a_server(text: str) -> str:
    return to_json(json.loads(text))


def _copy_in(conn: Connection, statement: str, columns: Iterable[Sequence[Any]]) -> None:
    fields = [_each(_copy_field, values, null="\\N") for values in columns]
    data = "\n".join([*map("\t".join, zip(*fields, strict=True)), ""]).encode()
    cursor: Any = conn.connection.cursor()
    with closing(cursor):
        if conn.dialect.driver == "psycopg":
            with cursor.copy(statement) as copy:
                copy.write(data)
        elif conn.dialect.driver == "psycopg2":
            cursor.copy_expert(statement, io.BytesIO(data))
        else:
            cursor.execute(statement, stream=io.BytesIO(data))


def _copy_field(value: object) -> str:
    """In COPY's text format. Only one of the three drivers can write that by itself."""
    if isinstance(value, str):
        return value.translate(_COPY_ESCAPES)
    return f"\\\\x{value.hex()}" if isinstance(value, bytes) else str(value)
