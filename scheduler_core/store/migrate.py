"""Creating and upgrading the schema. Imported only when that is needed: Alembic is slow to load."""

import hashlib
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.operations import Operations
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, Engine
from sqlalchemy.exc import OperationalError

from scheduler_core.errors import StoreError
from scheduler_core.store.revision import stored_revision, unusable
from scheduler_core.store.types import REVISIONS
from scheduler_core.time_limits import TURN_SECONDS

_ADVISORY_KEY = int.from_bytes(b"tickbord")
# Alembic keeps its context in module globals.
_alembic_in_use = threading.Lock()


def alembic_config() -> Config:
    config = Config()
    folder = (Path(__file__).parent.parent / "migrations").resolve()
    config.set_main_option("script_location", str(folder).replace("%", "%%"))
    return config


def upgrade(engine: Engine) -> None:
    with engine.connect() as connection, alone(connection):
        upgrade_while_alone(connection)
        connection.commit()


def upgrade_while_alone(connection: Connection) -> None:
    # Another process may have changed it while this one waited for the lock.
    if (revision := stored_revision(connection)) and revision not in REVISIONS:
        raise unusable(connection.engine.url, revision)
    if revision != REVISIONS[-1]:
        config = alembic_config()
        config.attributes["connection"] = connection
        with _alembic_in_use:
            command.upgrade(config, "head")


def repeat_migrations(connection: Connection, *, after: str) -> None:
    """For rows that came from an older schema. Each migration leaves out what is there already."""
    scripts = ScriptDirectory.from_config(alembic_config())
    with _alembic_in_use, Operations.context(MigrationContext.configure(connection)):
        for revision in REVISIONS[REVISIONS.index(after) + 1 :]:
            scripts.get_revision(revision).module.upgrade()


@contextmanager
def alone(connection: Connection) -> Iterator[None]:
    """Keep other migrations out. Except on MySQL, a commit ends that."""
    if connection.dialect.name == "sqlite":
        _switch_to_wal(connection)
        connection.exec_driver_sql("BEGIN IMMEDIATE")
        yield
    elif connection.dialect.name == "postgresql":
        connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_ADVISORY_KEY})")
        # An ALTER that waits for a dump would hold up every other process meanwhile.
        connection.exec_driver_sql(f"SET LOCAL lock_timeout = '{TURN_SECONDS}s'")
        yield
    else:
        # A lock's name is the whole server's and ends at 64 characters. MySQL 9.6 has no MD5().
        database = str(connection.dialect.default_schema_name).encode()
        lock = f"'tickboard.{hashlib.md5(database, usedforsecurity=False).hexdigest()}'"
        if not connection.exec_driver_sql(f"SELECT GET_LOCK({lock}, 50)").scalar():
            raise StoreError("Another process has been migrating the database for 50 seconds.")
        try:
            connection.exec_driver_sql(f"SET SESSION lock_wait_timeout = {TURN_SECONDS}")
            yield
        finally:
            if not connection.invalidated:
                connection.exec_driver_sql(f"SELECT RELEASE_LOCK({lock})")


def _switch_to_wal(connection: Connection) -> None:
    """This statement does not honour the busy timeout."""
    deadline = time.monotonic() + TURN_SECONDS
    while True:
        try:
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")
            return
        except OperationalError as error:
            code = getattr(error.orig, "sqlite_errorname", "")
            if not code.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")) or time.monotonic() > deadline:
                raise
            time.sleep(0.02)
