"""Choosing a driver among those that are installed."""

from importlib import import_module
from typing import NamedTuple

from sqlalchemy import URL

from scheduler_core.errors import SettingError


class _Driver(NamedTuple):
    module: str
    requirement: str


# By SQLAlchemy's names, in the order of preference. Its own default changed in 2.1.
_DRIVERS = {
    "postgresql": {
        "psycopg": _Driver("psycopg", "'psycopg[binary]'"),
        "psycopg2": _Driver("psycopg2", "psycopg2-binary"),
        "pg8000": _Driver("pg8000", "pg8000"),
    },
    "mysql": {
        "pymysql": _Driver("pymysql", "pymysql"),
        "mysqldb": _Driver("MySQLdb", "mysqlclient"),
        "mysqlconnector": _Driver("mysql.connector", "mysql-connector-python"),
        "mariadbconnector": _Driver("mariadb", "mariadb"),
    },
}


def with_driver(url: URL) -> URL:
    """The URL with the driver that it names, or else with the first one that loads."""
    backend, _, named = url.drivername.partition("+")
    known = _DRIVERS[backend]
    if named and named not in known:
        raise SettingError(
            f"SCHEDULE_DATABASE_URL: the driver {named} is not supported. Remove +{named}, "
            f"or name one of these: {', '.join(known)}."
        )
    candidates = [named] if named else list(known)
    causes = []
    for name in candidates:
        try:
            import_module(known[name].module)
        except ImportError as error:
            causes.append(str(error).partition("\n")[0])
        else:
            return url.set(drivername=f"{backend}+{name}")
    raise SettingError(
        f"The database driver is missing ({causes[0]}). "
        f"Run: pip install {known[candidates[0]].requirement}"
    )
