"""The database that is filled. Until the copy is complete, its revision bears the copy's mark.

Each transaction of a copy first locks that mark and checks that it is its own. A later copy
replaces the mark and begins again, whether the earlier one is dead or not.
"""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from sqlalchemy import Connection, select

from scheduler_core.errors import RefusedError, StoreError
from scheduler_core.settings import Settings
from scheduler_core.store import migrate
from scheduler_core.store.copy import counters
from scheduler_core.store.copy.batches import BATCH_BYTES, Batch
from scheduler_core.store.copy.endpoint import (
    FILLED_BY_OPENING,
    Endpoint,
    count_rows,
    existing_tables,
    is_same_database,
    last_use,
    tables_with_state,
)
from scheduler_core.store.copy.inserts import insert_batch
from scheduler_core.store.copy.source import Snapshot
from scheduler_core.store.database import POSTGRESQL_LIMITS
from scheduler_core.store.revision import (
    COPY_MARK,
    select_revision,
    stored_revision,
    unusable,
    versions,
)
from scheduler_core.store.tables import environments, runs
from scheduler_core.store.types import REVISIONS, foreign_encodings, metadata
from scheduler_core.text import listed

# A character may take four bytes, and escaping may double them.
_PACKET_PER_BYTE = 8
_KEPT = "so it cannot be replaced. Nothing was changed. To overwrite it, drop its tables first."


class Target(Endpoint):
    role = "target"
    url_name = "The target URL"

    def __init__(self, settings: Settings, url: str, *, replaces: bool) -> None:
        """With `replaces`, it may hold an earlier copy."""
        super().__init__(replace(settings, database_url=url.strip()))
        self._replaces = replaces
        self._mark = f"{REVISIONS[-1]}{COPY_MARK}{secrets.token_hex(8)}"
        self.is_marked = False

    def check(self, source: Snapshot) -> None:
        """Refuse a database that must not be filled. This changes nothing."""
        with self._connect() as conn:
            if is_same_database(source.connection, conn):
                raise RefusedError(
                    f"The target {self.address} is the source itself. SCHEDULE_DATABASE_URL must "
                    "still name the old database, and the URL the new one. Nothing was changed."
                )
            if not self._unfinished_schema(stored_revision(conn)):
                self._refuse_if_in_use(conn, source)

    def begin(self, source: Snapshot) -> None:
        """Make the tables, mark them, and delete what an earlier copy or an opening has left."""
        last_ids = source.last_ids()
        with self._connect() as conn, migrate.alone(conn):
            unfinished = self._unfinished_schema(stored_revision(conn, lock=True))
            if not unfinished:
                migrate.upgrade_while_alone(conn)
            _wait_for_writers(conn)
            if not unfinished:
                self._refuse_if_in_use(conn, source)
            conn.execute(versions.update().values(version_num=self._mark))
            _delete_everything(conn)
            if unfinished:
                migrate.repeat_migrations(conn, after=unfinished)
            for table, last in last_ids.items():
                counters.continue_after(conn, table, last)
            conn.commit()
        self.is_marked = True
        if self._engine.dialect in foreign_encodings:
            from scheduler_core.store.connection.postgresql import lift_length_limits

            with self._reporting():
                lift_length_limits(self._engine)

    def batch_bytes(self) -> int:
        if self._engine.dialect.name != "mysql":
            return BATCH_BYTES
        with self._connect() as conn:
            packet: int = conn.exec_driver_sql("SELECT @@max_allowed_packet").scalar_one()
        return min(BATCH_BYTES, packet // _PACKET_PER_BYTE)

    def insert(self, batch: Batch) -> None:
        with self._transaction() as conn:
            insert_batch(conn, batch)

    def check_counts(self, expected: dict[str, int]) -> None:
        with self._transaction() as conn:
            for table in metadata.sorted_tables:
                found, wanted = count_rows(conn, table), expected.get(table.name, 0)
                if found != wanted:
                    raise StoreError(
                        f"The counts differ: {table.name} has {wanted:,} in the source, and "
                        f"{found:,} in the target."
                    )

    def prepare_for_use(self, source_revision: str) -> None:
        with self._transaction() as conn:
            migrate.repeat_migrations(conn, after=source_revision)
            if conn.dialect.name == "postgresql":
                # Or the first ticks would be planned for empty tables.
                conn.exec_driver_sql(f"ANALYZE {', '.join(metadata.tables)}")

    def finish(self) -> None:
        with self._transaction() as conn:
            conn.execute(versions.update().values(version_num=REVISIONS[-1]))
        self.is_marked = False

    @contextmanager
    def _transaction(self) -> Iterator[Connection]:
        with self._connect() as conn:
            if conn.dialect.name == "sqlite":
                conn.exec_driver_sql("BEGIN IMMEDIATE")
            elif conn.dialect.name == "postgresql":
                conn.exec_driver_sql(POSTGRESQL_LIMITS)
            if conn.scalar(select_revision.with_for_update()) != self._mark:
                raise RefusedError(
                    f"Another copy into {self.address} has begun, so this one has stopped."
                )
            try:
                yield conn
            except BaseException:
                # In the middle of a COPY, a driver could not even roll back.
                conn.invalidate()
                raise
            conn.commit()

    def _unfinished_schema(self, revision: str | None) -> str | None:
        """The schema under the mark of another copy, if there is such a mark."""
        schema, mark, _ = (revision or "").partition(COPY_MARK)
        if schema and schema not in REVISIONS:
            raise unusable(self.url, schema)
        return schema if mark else None

    def _refuse_if_in_use(self, conn: Connection, source: Snapshot) -> None:
        if not (filled := tables_with_state(conn)):
            return
        not_empty = (
            f"The target {self.address} is not empty: it has rows in "
            f"{listed([table.name for table in filled])}."
        )
        started = select(runs.c.id, runs.c.started_at).where(runs.c.started_at.is_not(None))
        latest = conn.execute(started.order_by(runs.c.started_at.desc()).limit(1)).first()
        if latest and not source.has_run(*latest):
            raise RefusedError(f"{not_empty} Its run {latest.id} is not in the source, {_KEPT}")
        if last_use(conn) > last_use(source.connection):
            raise RefusedError(f"{not_empty} It was used later than the source, {_KEPT}")
        if not self._replaces:
            raise RefusedError(
                f"{not_empty} Nothing was changed. If it is an earlier copy that you do not "
                "need, add --replace."
            )


def _wait_for_writers(conn: Connection) -> None:
    """Those that come later see the mark."""
    if conn.dialect.name == "postgresql":
        conn.exec_driver_sql(f"LOCK TABLE {environments.name}")
    else:
        conn.execute(select(environments.c.id).with_for_update()).all()


def _delete_everything(conn: Connection) -> None:
    """On MySQL, this may commit."""
    for table in set(existing_tables(conn)).intersection(FILLED_BY_OPENING):
        conn.execute(table.delete())
    for table in tables_with_state(conn):
        if conn.dialect.name == "sqlite":
            conn.execute(table.delete())
        else:
            conn.exec_driver_sql(f"TRUNCATE TABLE {table.name}")
