"""The database that is copied. It is only read, and so keeps even an older schema."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import cached_property
from typing import Any

from sqlalchemy import Column, Connection, Table, func, inspect, literal_column, select

from scheduler_core.clock import Clock
from scheduler_core.errors import RefusedError
from scheduler_core.store.connection.url import is_shareable
from scheduler_core.store.copy import counters
from scheduler_core.store.copy.batches import Batch, read_batches
from scheduler_core.store.copy.endpoint import (
    Endpoint,
    count_rows,
    existing_tables,
)
from scheduler_core.store.database import SERVER_TIME
from scheduler_core.store.models import LIVE, Run
from scheduler_core.store.revision import stored_revision, unusable
from scheduler_core.store.tables import environments, hosts, output, owed_hooks, runs, tasks
from scheduler_core.store.transaction import Where
from scheduler_core.store.types import REVISIONS, Instant

# Longer than any one step in the target, during which the snapshot lies idle.
_IDLE_SECONDS = 600


class Source(Endpoint):
    role = "source"

    def _check_url(self) -> None:
        if not (is_shareable(self.url) or os.path.exists(self.address)):
            raise self._nothing_to_copy()

    @contextmanager
    def snapshot(self) -> Iterator["Snapshot"]:
        """It holds up no writer."""
        with self._connect() as conn:
            _begin_snapshot(conn)
            revision = stored_revision(conn)
            if revision is None:
                raise self._nothing_to_copy()
            if revision not in REVISIONS:
                raise unusable(self.url, revision)
            yield Snapshot(conn, revision)

    def _nothing_to_copy(self) -> RefusedError:
        return RefusedError(
            f"There is nothing to copy: {self.address} has none of Tickboard's tables. "
            "SCHEDULE_DATABASE_URL must still name the old database."
        )


def _begin_snapshot(conn: Connection) -> None:
    if conn.dialect.name == "sqlite":
        conn.exec_driver_sql("BEGIN")
    elif conn.dialect.name == "postgresql":
        from scheduler_core.store.connection.postgresql import use_repeatable_read

        use_repeatable_read(conn)
        conn.exec_driver_sql("SET TRANSACTION READ ONLY")
        conn.exec_driver_sql(f"SET LOCAL idle_in_transaction_session_timeout = '{_IDLE_SECONDS}s'")
    else:
        conn.execution_options(isolation_level="REPEATABLE READ")
        conn.exec_driver_sql(f"SET SESSION wait_timeout = {_IDLE_SECONDS}")
        conn.exec_driver_sql("START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY")


class Snapshot:
    """Every app and environment of the source, as they were at one moment."""

    def __init__(self, connection: Connection, revision: str) -> None:
        self.connection = connection
        self.revision = revision
        self._tables = existing_tables(connection)

    @cached_property
    def counts(self) -> dict[str, int]:
        return {table.name: count_rows(self.connection, table) for table in self._tables}

    def last_ids(self) -> dict[Table, int]:
        return {table: counters.last_id(self.connection, table) for table in self._tables}

    def batches(self, most_bytes: int) -> Iterator[Batch]:
        for table in self._filled():
            yield from read_batches(self.connection, self._columns(table), most_bytes=most_bytes)

    def digests(self) -> dict[str, object]:
        """For each table that has rows, a value that a write would change."""
        # The history is too long to read again. It changes by way of live runs, or in length.
        found: dict[str, object] = {
            table.name: self._digest(table)
            for table in self._filled()
            if table not in (runs, output)
        }
        newest = self.connection.scalar(select(func.max(runs.c.id)))
        found[runs.name] = self.counts[runs.name], newest, self._digest(runs, self._is_live())
        found[output.name] = self.counts[output.name]
        return found

    def now(self, clock: Clock) -> datetime:
        """By the database's clock, which leases go by."""
        reading = literal_column(SERVER_TIME[self.connection.dialect.name], Instant)
        server_time = self.connection.scalar(select(reading))
        return clock.from_database(server_time) if server_time else clock.now()

    def last_ticks(self) -> dict[str, tuple[str, datetime]]:
        """The host and the time, by the name of each app's row among the environments."""
        query = select(environments.c.name, hosts.c.name, hosts.c.last_tick_at).where(
            hosts.c.environment_id == environments.c.id
        )
        rows = self.connection.execute(query.order_by(hosts.c.last_tick_at))
        return {environment: (host, at) for environment, host, at in rows}

    def live_runs(self) -> list[Run]:
        fields = [column for column in self._columns(runs) if column.name in Run._fields]
        query = select(tasks.c.name, *fields).join_from(runs, tasks, tasks.c.id == runs.c.task_id)
        found = (
            Run(**row._asdict()) for row in self.connection.execute(query.where(self._is_live()))
        )
        # Schema 0001 does not say what a run waits for.
        return [
            run._replace(waits_for=run.waits_for or "tick") if run.status == "queued" else run
            for run in found
        ]

    def owed_hooks(self) -> list[tuple[str, str, datetime]]:
        """The task, the supervisor and the heartbeat of each run whose hooks are not done."""
        if owed_hooks not in self._tables:
            return []
        query = select(tasks.c.name, owed_hooks.c.supervisor, owed_hooks.c.heartbeat_at).where(
            runs.c.id == owed_hooks.c.run_id, tasks.c.id == runs.c.task_id
        )
        return [(name, supervisor, at) for name, supervisor, at in self.connection.execute(query)]

    def has_run(self, run_id: int, started_at: datetime) -> bool:
        query = select(runs.c.started_at).where(runs.c.id == run_id)
        return bool(self.connection.scalar(query) == started_at)

    def _filled(self) -> list[Table]:
        return [table for table in self._tables if self.counts[table.name]]

    def _is_live(self) -> Where:
        # The index by status begins with the environment.
        every = self.connection.scalars(select(environments.c.id)).all()
        return runs.c.environment_id.in_(every) & runs.c.status.in_(LIVE)

    def _digest(self, table: Table, *where: Where) -> bytes:
        digest = hashlib.blake2b()
        for batch in read_batches(self.connection, self._columns(table), *where):
            digest.update(repr(list(map(tuple, batch.rows))).encode())
        return digest.digest()

    def _columns(self, table: Table) -> list[Column[Any]]:
        if self.revision == REVISIONS[-1]:
            return list(table.columns)
        stored = {column["name"] for column in inspect(self.connection).get_columns(table.name)}
        return [column for column in table.columns if column.name in stored]
