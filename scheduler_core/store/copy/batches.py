"""Reading a table in batches of a bounded size, with values in a form that all databases share."""

from collections.abc import Iterator, Sequence
from functools import reduce
from operator import add
from typing import Any, NamedTuple

from sqlalchemy import (
    JSON,
    BigInteger,
    Column,
    ColumnElement,
    Connection,
    LargeBinary,
    Text,
    cast,
    func,
    literal_column,
    select,
    type_coerce,
)

from scheduler_core.store.transaction import Where
from scheduler_core.store.types import Instant, Words

BATCH_BYTES = 2 * 1024 * 1024
_BATCH_ROWS = 5000
# What a number or a NULL takes, on average.
_BYTES_PER_VALUE = 8

Columns = Sequence[Column[Any]]


class Batch(NamedTuple):
    """Rows of one table. An instant is its number, and JSON is its text."""

    columns: Columns
    rows: Sequence[Sequence[Any]]


def read_batches(
    conn: Connection, columns: Columns, *where: Where, most_bytes: int = BATCH_BYTES
) -> Iterator[Batch]:
    """By ranges of the primary key, as some drivers would load a query's whole result."""
    key = list(columns[0].table.primary_key)
    places = [[column.name for column in columns].index(part.name) for part in key]
    rows = select(*map(_plain, columns)).where(*where).order_by(*key)
    sizes = select(_size(columns)).select_from(columns[0].table).where(*where).order_by(*key)
    rest: list[Where] = []
    while ahead := conn.scalars(sizes.where(*rest).limit(_BATCH_ROWS)).all():
        for count in _counts_that_fit(ahead, most_bytes):
            found = conn.execute(rows.where(*rest).limit(count)).all()
            yield Batch(columns, found)
            rest = [_after(key, [found[-1][place] for place in places])]
        if len(ahead) < _BATCH_ROWS:
            return


def _plain(column: Column[Any]) -> ColumnElement[Any]:
    if isinstance(column.type, JSON):
        # Decoded, JSON's null could not be told from SQL's.
        return cast(column, Text)
    return type_coerce(column, BigInteger) if isinstance(column.type, Instant) else column


def _size(columns: Columns) -> ColumnElement[int]:
    lengths = (
        func.coalesce(func.length(_plain(column)), literal_column("0"))
        for column in columns
        if isinstance(column.type, JSON | LargeBinary | Text | Words)
    )
    fixed: ColumnElement[int] = literal_column(str(_BYTES_PER_VALUE * len(columns)), BigInteger)
    return reduce(add, lengths, fixed)


def _counts_that_fit(sizes: Sequence[int], most_bytes: int) -> Iterator[int]:
    count = total = 0
    for size in sizes:
        if count and total + size > most_bytes:
            yield count
            count = total = 0
        count, total = count + 1, total + size
    yield count


def _after(key: Columns, values: Sequence[Any]) -> Where:
    """Spelt out, because MariaDB uses no index for (a, b) > (1, 2)."""
    first = _plain(key[0])
    is_later: Where = first > values[0]
    if len(key) == 1:
        return is_later
    is_not_earlier: Where = first >= values[0]
    return is_not_earlier & (is_later | _after(key[1:], values[1:]))
