"""The counters that number a table's rows. They remember the ids of rows that were deleted."""

import re
from typing import Any

from sqlalchemy import Column, Connection, Integer, Table, cast, column, func, select, table
from sqlalchemy.dialects.postgresql import REGCLASS

_sqlite_sequence = table("sqlite_sequence", column("name"), column("seq"))


def last_id(conn: Connection, numbered: Table) -> int:
    """The highest id that the table has ever given out, or 0."""
    if (key := _counted_column(numbered)) is None:
        return 0
    if conn.dialect.name == "sqlite":
        ours = _sqlite_sequence.c.name == numbered.name
        counter = conn.scalar(select(_sqlite_sequence.c.seq).where(ours))
    elif conn.dialect.name == "postgresql":
        sequence = cast(func.pg_get_serial_sequence(numbered.name, key.name), REGCLASS)
        counter = conn.scalar(select(func.pg_sequence_last_value(sequence)))
    else:
        # MySQL answers from information_schema with figures that may be a day old.
        definition = conn.exec_driver_sql(f"SHOW CREATE TABLE {numbered.name}").one()[1]
        found = re.search(r"\bAUTO_INCREMENT=(\d+)", definition)
        counter = found and int(found[1]) - 1
    return int(max(counter or 0, conn.scalar(select(func.max(key))) or 0))


def continue_after(conn: Connection, numbered: Table, last: int) -> None:
    """On MySQL, this commits."""
    if (key := _counted_column(numbered)) is None or not last:
        return
    if conn.dialect.name == "postgresql":
        sequence = cast(func.pg_get_serial_sequence(numbered.name, key.name), REGCLASS)
        conn.execute(select(func.setval(sequence, last)))
    elif conn.dialect.name == "mysql":
        conn.exec_driver_sql(f"ALTER TABLE {numbered.name} AUTO_INCREMENT = {last + 1}")
    # SQLite has a counter only for the tables that ask for one.
    elif numbered.dialect_options["sqlite"]["autoincrement"]:
        conn.execute(_sqlite_sequence.delete().where(_sqlite_sequence.c.name == numbered.name))
        conn.execute(_sqlite_sequence.insert().values(name=numbered.name, seq=last))


def _counted_column(numbered: Table) -> Column[Any] | None:
    # Table.autoincrement_column came with SQLAlchemy 2.0.4.
    key, *others = numbered.primary_key
    return key if isinstance(key.type, Integer) and key.autoincrement and not others else None
