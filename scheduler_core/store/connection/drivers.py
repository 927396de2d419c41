"""What both servers have in common: choosing a driver that is installed, and making the engine."""

import json
import re
from collections.abc import Callable
from importlib import import_module
from typing import Any

from sqlalchemy import URL, Engine, create_engine, event

from scheduler_core.errors import SettingError

# Given the driver's own `connect`, with the URL's arguments filled in, returns a ready connection.
Opener = Callable[[Callable[..., Any]], Any]
# Each one's module and package, by SQLAlchemy's name for it, in the order of preference.
_DRIVERS = {
    "postgresql": {
        "psycopg": ("psycopg", "'psycopg[binary]'"),
        "psycopg2": ("psycopg2", "psycopg2-binary"),
        "pg8000": ("pg8000", "pg8000"),
    },
    "mysql": {
        "pymysql": ("pymysql", "pymysql"),
        "mysqldb": ("MySQLdb", "mysqlclient"),
        "mysqlconnector": ("mysql.connector", "mysql-connector-python"),
        "mariadbconnector": ("mariadb", "mariadb"),
    },
}


def server_engine(url: URL, defaults: dict[str, Any], opener: Opener, **options: Any) -> Engine:
    """`defaults` are the driver's arguments where the URL does not give them."""
    try:
        engine = create_engine(
            url,
            pool_pre_ping=True,
            # Our transactions end themselves; one more ROLLBACK logs a traceback in an outage.
            pool_reset_on_return=None,
            hide_parameters=True,
            json_serializer=to_json,
            connect_args={key: value for key, value in defaults.items() if key not in url.query},
            **options,
        )
    except ValueError as error:
        raise SettingError(
            f"SCHEDULE_DATABASE_URL has an option with a wrong value: {error}"
        ) from None

    @event.listens_for(engine, "do_connect")
    def connect(dialect: Any, _record: object, args: Any, kwargs: dict[str, Any]) -> Any:
        try:
            return opener(lambda **more: dialect.connect(*args, **kwargs | more))
        except SettingError:
            raise
        except Exception as error:
            _raise_if_bad_option(url, error)
            if isinstance(error, dialect.loaded_dbapi.Error):
                raise
            # Drivers let errors of sockets, TLS and codecs through as they are.
            raise dialect.loaded_dbapi.OperationalError(str(error)) from error

    return engine


def _raise_if_bad_option(url: URL, error: Exception) -> None:
    if "unsupported startup parameter" in str(error) and "options" in url.query:
        raise SettingError(
            "SCHEDULE_DATABASE_URL: the connection pooler refuses options=. Remove it. For a "
            "search_path write schema=NAME, and make other settings with ALTER ROLE ... SET."
        ) from None
    found = re.search(
        r"""(?:argument|option) ['"](.+?)['"]|'(.+?)' is an invalid key""", str(error)
    )
    if found and (name := found[1] or found[2]) in url.query:
        raise SettingError(
            f"SCHEDULE_DATABASE_URL: the driver {url.get_driver_name()} does not take the option "
            f"{name}. Remove it from the URL."
        ) from None


def to_json(value: object) -> str:
    """In ASCII, and without the lone surrogates that servers refuse."""
    cleaned = json.dumps(value, ensure_ascii=False).encode(errors="replace")
    return json.dumps(json.loads(cleaned))


def with_driver(url: URL) -> URL:
    """The URL with the driver that it names, or else with the first one that loads."""
    # SQLAlchemy's own default changed in 2.1.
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
            import_module(known[name][0])
        except ImportError as error:
            causes.append(str(error).partition("\n")[0])
        else:
            return url.set(drivername=f"{backend}+{name}")
    raise SettingError(
        f"The database driver is missing ({causes[0]}). Run: pip install {known[candidates[0]][1]}"
    )
