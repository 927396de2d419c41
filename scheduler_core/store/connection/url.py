"""Reading SCHEDULE_DATABASE_URL. Nothing here connects, or loads a driver."""

import os
from pathlib import Path

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from scheduler_core.errors import SettingError
from scheduler_core.settings import Settings
from scheduler_core.system.releases import is_in_a_release

DEFAULT_FILE = "schedule.sqlite"

_BACKENDS = {
    "sqlite": "sqlite",
    "postgresql": "postgresql",
    "postgres": "postgresql",
    "postgis": "postgresql",
    "mysql": "mysql",
    "mysql2": "mysql",
    "mariadb": "mysql",
}
# The store does not use asyncio, so such a URL counts as one that names no driver.
_ASYNC_DRIVERS = ("aiomysql", "aiosqlite", "asyncmy", "asyncpg", "psycopg_async")


def database_url(settings: Settings) -> URL:
    """The URL to connect to. Its backend is sqlite, postgresql or mysql."""
    if settings.database_url is None:
        _refuse_temporary_disk(settings.state_dir)
        return URL.create("sqlite", database=str(settings.state_dir / DEFAULT_FILE))
    try:
        url = make_url(settings.database_url)
    except (ArgumentError, ValueError):
        raise SettingError(
            "SCHEDULE_DATABASE_URL is not a URL such as postgresql://user:password@host/database"
        ) from None
    scheme, _, driver = url.drivername.lower().partition("+")
    if not (backend := _BACKENDS.get(scheme)):
        raise SettingError(
            f"SCHEDULE_DATABASE_URL: {url.drivername} is not supported; "
            "use SQLite, PostgreSQL, MySQL or MariaDB"
        )
    is_named = driver and driver not in _ASYNC_DRIVERS
    url = url.set(drivername=f"{backend}+{driver}" if is_named else backend)
    if is_shareable(url):
        if "@" in f"{url.host}{url.database}":
            raise SettingError("SCHEDULE_DATABASE_URL: write an @ in the password as %40")
        return url
    if not url.database or ":memory:" in url.database:
        raise SettingError("SCHEDULE_DATABASE_URL: ticks cannot share an in-memory database")
    return url.set(database=str(settings.state_dir / url.database))


def _refuse_temporary_disk(state_dir: Path) -> None:
    if "DYNO" in os.environ:
        raise SettingError(
            "This platform discards its disk, and the default SQLite file with it. "
            "Set SCHEDULE_DATABASE_URL to a PostgreSQL or MySQL database."
        )
    if is_in_a_release(state_dir.resolve()):
        raise SettingError(
            f"{state_dir} is inside one release, so the next deploy would drop the default "
            "SQLite file. Set SCHEDULE_STATE_DIR to a shared folder, or SCHEDULE_DATABASE_URL."
        )


def is_shareable(url: URL) -> bool:
    """Whether several hosts can use this database."""
    return url.get_backend_name() != "sqlite"


def describe(url: URL) -> str:
    """The database's address, with no secret in it."""
    if not is_shareable(url):
        return str(url.database)
    return url.set(query={}).render_as_string(hide_password=True)
