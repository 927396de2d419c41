"""Connecting to the database: from SCHEDULE_DATABASE_URL to a SQLAlchemy engine."""

from contextlib import suppress
from pathlib import Path

from sqlalchemy import URL, Engine, create_engine

from scheduler_core.settings import Settings
from scheduler_core.store.connection.url import is_shareable
from scheduler_core.time_limits import TURN_SECONDS


def open_engine(url: URL, settings: Settings) -> Engine:
    """The engine is not connected yet."""
    if not is_shareable(url):
        return _open_sqlite(url, settings)
    if url.get_backend_name() == "postgresql":
        from scheduler_core.store.connection.postgresql import open_postgresql

        return open_postgresql(url)
    from scheduler_core.store.connection.mysql import open_mysql

    return open_mysql(url)


def _open_sqlite(url: URL, settings: Settings) -> Engine:
    path = Path(url.database or "")
    if path.parent == settings.state_dir:
        settings.make_state_dir()
    # Only a new file is opened here: closing one in use would drop this process's SQLite locks.
    with suppress(FileExistsError):
        path.touch(mode=0o600, exist_ok=False)
    # With no isolation level the driver leaves BEGIN to us.
    return create_engine(
        url, hide_parameters=True, connect_args={"timeout": TURN_SECONDS, "isolation_level": None}
    )
