"""What both ends of a copy have in common: an engine, and errors that say which end failed."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import ClassVar

from sqlalchemy import Connection, Table, func, inspect, select
from sqlalchemy.exc import DBAPIError, SQLAlchemyError

from scheduler_core.errors import SettingError, StoreError
from scheduler_core.settings import Settings
from scheduler_core.store.connection import open_engine
from scheduler_core.store.connection.url import database_url, describe
from scheduler_core.store.tables import activity, apps, environments, hosts, one_offs, renames
from scheduler_core.store.types import EPOCH, VERSION_TABLE, metadata

# Merely opening a database adds rows to these.
FILLED_BY_OPENING = (environments, apps, renames)


class Endpoint:
    """Unlike `Store`, it neither migrates its database nor adds the app to it."""

    role: ClassVar[str]
    # What errors call its URL.
    url_name: ClassVar[str] = "SCHEDULE_DATABASE_URL"

    def __init__(self, settings: Settings) -> None:
        with self._naming_the_url():
            self.url = database_url(settings)
            self.address = describe(self.url)
            self._check_url()
            try:
                self._engine = open_engine(self.url, settings)
            except (SQLAlchemyError, OSError, ValueError) as error:
                raise self._failure(error) from error

    def close(self) -> None:
        self._engine.dispose()

    def _check_url(self) -> None:
        """Called before an SQLite file is created."""

    @contextmanager
    def _connect(self) -> Iterator[Connection]:
        with self._reporting(), self._engine.connect() as conn:
            yield conn

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            with self._naming_the_url():
                yield
        except (SQLAlchemyError, self._engine.dialect.loaded_dbapi.Error, OSError) as error:
            raise self._failure(error) from error

    @contextmanager
    def _naming_the_url(self) -> Iterator[None]:
        try:
            yield
        except (SettingError, StoreError) as error:
            before, found, after = str(error).partition("SCHEDULE_DATABASE_URL")
            if found and not before:
                raise type(error)(self.url_name + after) from None
            raise

    def _failure(self, error: BaseException) -> StoreError:
        cause = error.orig if isinstance(error, DBAPIError) else error
        first_line = str(cause).strip().partition("\n")[0].rstrip(".")
        return StoreError(f"Cannot use the {self.role} {self.address}: {first_line}.")


def existing_tables(conn: Connection) -> list[Table]:
    """An older schema lacks some."""
    names = set(inspect(conn).get_table_names())
    return [table for table in metadata.sorted_tables if table.name in names]


def tables_with_state(conn: Connection) -> list[Table]:
    return [
        table
        for table in existing_tables(conn)
        if table not in FILLED_BY_OPENING and conn.scalar(select(1).select_from(table).limit(1))
    ]


def last_use(conn: Connection) -> datetime:
    """The latest tick, action or request."""
    tables, columns = (
        existing_tables(conn),
        (hosts.c.last_tick_at, activity.c.at, one_offs.c.asked_at),
    )
    latest = (conn.scalar(select(func.max(each))) for each in columns if each.table in tables)
    return max(filter(None, latest), default=EPOCH)


def count_rows(conn: Connection, table: Table) -> int:
    return conn.execute(select(func.count()).select_from(table)).scalar_one()


def is_same_database(one: Connection, other: Connection) -> bool:
    """Many URLs lead to one server, so this asks whether a lock of the one is felt by the other."""
    if one.dialect.name != other.dialect.name:
        return False
    if one.dialect.name == "sqlite":
        return os.path.samefile(str(one.engine.url.database), str(other.engine.url.database))
    key = secrets.randbits(63)
    if one.dialect.name == "postgresql":
        lock = f"pg_try_advisory_xact_lock({key})"
        place = f"CAST(to_regclass('{VERSION_TABLE}') AS oid)"
    else:
        lock, place = f"GET_LOCK('tickboard.{key}', 0)", "DATABASE()"
    first, second = (c.exec_driver_sql(f"SELECT {lock}, {place}").one() for c in (one, other))
    return not second[0] and first[1] == second[1]
