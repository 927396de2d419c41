"""The database: connecting, checking its schema, and beginning transactions."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from typing import Any

from sqlalchemy import URL, Engine, Select, literal_column, select
from sqlalchemy.exc import DBAPIError, SQLAlchemyError

from scheduler_core.clock import Clock
from scheduler_core.errors import StoreError
from scheduler_core.settings import Settings
from scheduler_core.store import apps
from scheduler_core.store.connection import open_engine
from scheduler_core.store.connection.url import database_url, describe, is_shareable
from scheduler_core.store.revision import select_revision, stored_revision, unusable
from scheduler_core.store.tables import environments
from scheduler_core.store.transaction import Transaction
from scheduler_core.store.types import REVISIONS, Instant, foreign_encodings
from scheduler_core.system.app_traits import Traits
from scheduler_core.time_limits import STALL_SECONDS, TURN_SECONDS

SERVER_TIME = {
    "sqlite": "NULL",
    "postgresql": "CAST(EXTRACT(EPOCH FROM clock_timestamp()) * 1000000 AS BIGINT)",
    "mysql": "TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6))",
}
# Per transaction, because a connection pooler does not keep a session's settings.
POSTGRESQL_LIMITS = (
    f"SELECT set_config('lock_timeout', '{TURN_SECONDS}s', true), "
    f"set_config('idle_in_transaction_session_timeout', '{STALL_SECONDS}s', true)"
)


class Store:
    """The database. Nothing is opened until the first transaction."""

    def __init__(
        self,
        settings: Settings,
        clock: Clock,
        traits: Callable[[], Traits],
        task_names: apps.TaskNames,
        on_begin: Callable[[Transaction], None] = lambda _tx: None,
    ) -> None:
        """`traits` and `task_names` say which app this is, in a database that several share."""
        self._on_begin = on_begin
        self._settings = settings
        self._clock = clock
        self._traits = traits
        self._task_names = task_names
        self._row_name = ""
        self._engine: Engine | None = None
        self._pid = os.getpid()
        self._preparing = threading.Lock()
        # Called before each transaction, until it has succeeded once.
        self.do_first: Callable[[], None] | None = None

    @cached_property
    def url(self) -> URL:
        return database_url(self._settings)

    @property
    def address(self) -> str:
        return describe(self.url)

    @property
    def is_shareable(self) -> bool:
        return is_shareable(self.url)

    def read(self) -> AbstractContextManager[Transaction]:
        return self._transaction(writing=False)

    def write(self) -> AbstractContextManager[Transaction]:
        """Wait for the environment's one writer to finish, then be it. Never nest these."""
        return self._transaction(writing=True)

    def close(self) -> None:
        """Close every connection, as a fork requires. The next transaction opens a new one."""
        if self._engine is not None:
            self._engine.pool.dispose()

    @contextmanager
    def _transaction(self, *, writing: bool) -> Iterator[Transaction]:
        if self._pid != os.getpid():
            # The app may fork after a `run_later`, and two processes cannot share a connection.
            self._pid = os.getpid()
            if self._engine is not None and self.is_shareable:
                self._engine.pool = self._engine.pool.recreate()
        if first := self.do_first:
            self.do_first = None
            try:
                first()
            except StoreError:
                self.do_first = first
                raise
        try:
            with (self._engine or self._prepare()).begin() as conn:
                if writing and conn.dialect.name == "sqlite":
                    conn.exec_driver_sql("BEGIN IMMEDIATE")
                elif writing and conn.dialect.name == "postgresql":
                    conn.exec_driver_sql(POSTGRESQL_LIMITS)
                opening = self._locking_opening if writing else self._opening
                row = conn.execute(opening).one_or_none()
                # A copy into this database begins by deleting the environments.
                revision = row[0] if row else conn.scalar(select_revision)
                if revision != REVISIONS[-1]:
                    raise unusable(self.url, revision)
                if row is None:
                    raise self._failure("it no longer has this app. Restart this process.")
                _, server_time, environment_id, *about = row
                now = self._clock.from_database(server_time) if server_time else self._clock.now()
                tx = Transaction(conn, environment_id, now, *about)
                self._on_begin(tx)
                yield tx
        except SQLAlchemyError as error:
            raise self._failure(error.orig if isinstance(error, DBAPIError) else error) from error

    @cached_property
    def _opening(self) -> "Select[*tuple[Any, ...]]":
        return select(
            select_revision.scalar_subquery(),
            literal_column(SERVER_TIME[self.url.get_backend_name()], Instant),
            *(environments.c[name] for name in ("id", "settled_through", "seed", "stamp")),
        ).where(environments.c.name == self._row_name)

    @cached_property
    def _locking_opening(self) -> "Select[*tuple[Any, ...]]":
        return self._opening.with_for_update()

    def _prepare(self) -> Engine:
        with self._preparing:
            if self._engine is None:
                try:
                    engine = open_engine(self.url, self._settings)
                except OSError as error:
                    raise self._failure(error) from error
                try:
                    self._bring_schema_up(engine)
                    self._row_name = apps.find_row(
                        engine, self._settings, self._traits(), self._task_names
                    )
                except BaseException:
                    engine.dispose()
                    raise
                self._engine = engine
            return self._engine

    def _bring_schema_up(self, engine: Engine) -> None:
        with engine.connect() as conn:
            revision = stored_revision(conn)
        if revision is not None and revision not in REVISIONS:
            raise unusable(self.url, revision)
        if revision != REVISIONS[-1]:
            from scheduler_core.store.migrate import upgrade

            upgrade(engine)
        if engine.dialect in foreign_encodings:
            from scheduler_core.store.connection.postgresql import lift_length_limits

            lift_length_limits(engine)

    def _failure(self, cause: object) -> StoreError:
        first_line = str(cause).strip().partition("\n")[0]
        return StoreError(f"Cannot use the database {self.address}: {first_line}")
