"""From settings to a SQLAlchemy engine: what differs between the three databases."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Engine, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError

from scheduler_core.errors import SettingError
from scheduler_core.settings import Settings

DEFAULT_FILE = "schedule.sqlite"
# A writer waits this long for its turn. A server drops one that stalls mid-transaction sooner.
TURN_SECONDS = 20
STALL_SECONDS = 10
CONNECT_SECONDS = 5

_DRIVERS = {
    "postgres": "postgresql+psycopg",
    "postgresql": "postgresql+psycopg",
    "mysql": "mysql+pymysql",
    "mariadb": "mysql+pymysql",
    "mariadb+pymysql": "mysql+pymysql",
}
_EXTRAS = {"postgresql": "postgresql", "mysql": "mysql", "mariadb": "mysql"}


def database_url(settings: Settings) -> URL:
    if settings.database_url is None:
        _refuse_throwaway_disk(settings.state_dir)
        return URL.create("sqlite", database=str(settings.state_dir / DEFAULT_FILE))
    try:
        url = make_url(settings.database_url)
    except (ArgumentError, ValueError):
        raise SettingError(
            "SCHEDULE_DATABASE_URL is not a URL such as postgresql://user:password@host/database"
        ) from None
    if "@" in f"{url.host}{url.database}" and url.get_backend_name() != "sqlite":
        raise SettingError("SCHEDULE_DATABASE_URL: write an @ in the password as %40")
    url = url.set(drivername=_DRIVERS.get(url.drivername, url.drivername))
    if url.get_backend_name() in _EXTRAS:
        return url
    if url.get_backend_name() != "sqlite":
        raise SettingError(
            f"SCHEDULE_DATABASE_URL: {url.drivername} is not supported; "
            "use SQLite, PostgreSQL, MySQL or MariaDB"
        )
    if not url.database or ":memory:" in url.database:
        raise SettingError("SCHEDULE_DATABASE_URL: ticks cannot share an in-memory database")
    return url.set(database=str(settings.state_dir / url.database))


def _refuse_throwaway_disk(state_dir: Path) -> None:
    if "DYNO" in os.environ:
        raise SettingError(
            "This platform discards its disk, and the default SQLite file with it. "
            "Set SCHEDULE_DATABASE_URL to a PostgreSQL or MySQL database."
        )
    if re.search(r"/releases/[^/]+/", f"{state_dir.resolve()}/"):
        raise SettingError(
            f"{state_dir} is inside one release, so the next deploy would drop the default "
            "SQLite file. Set SCHEDULE_STATE_DIR to a shared folder, or SCHEDULE_DATABASE_URL."
        )


def open_engine(url: URL, settings: Settings) -> Engine:
    if url.get_backend_name() == "sqlite":
        return _open_sqlite(url, settings)
    try:
        engine = create_engine(
            url,
            isolation_level="READ COMMITTED",
            pool_pre_ping=True,
            # Our transactions end themselves; one more ROLLBACK logs a traceback in an outage.
            pool_reset_on_return=None,
            hide_parameters=True,
            connect_args={k: v for k, v in _timeouts(url).items() if k not in url.query},
        )
    except ImportError as error:
        extra = _EXTRAS[url.get_backend_name()]
        raise SettingError(
            f"The database driver is missing ({error}). Run: pip install 'tickboard[{extra}]'"
        ) from None
    if engine.dialect.name != "postgresql":
        event.listen(engine, "connect", _limit_mysql_waits)
    return engine


def _timeouts(url: URL) -> dict[str, Any]:
    """A server that stops answering must raise an error, or the supervisor would hang with it."""
    if url.get_backend_name() == "postgresql":
        return {
            "connect_timeout": CONNECT_SECONDS,
            "tcp_user_timeout": 30_000,
            "keepalives_idle": 10,
            "keepalives_interval": 5,
        }
    return {"connect_timeout": CONNECT_SECONDS, "read_timeout": 60, "charset": "utf8mb4"}


def _limit_mysql_waits(connection: Any, _record: object) -> None:
    with connection.cursor() as cursor:
        # MySQL has no limit for idle transactions alone. The pool reopens what this one drops.
        cursor.execute(
            f"SET innodb_lock_wait_timeout = {TURN_SECONDS}, wait_timeout = {STALL_SECONDS}"
        )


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


def is_shareable(url: URL) -> bool:
    return url.get_backend_name() != "sqlite"


def describe(url: URL) -> str:
    """The database's address, with no secret in it."""
    if not is_shareable(url):
        return str(url.database)
    return url.set(query={}).render_as_string(hide_password=True)
