"""Connecting to MySQL and MariaDB."""

from collections.abc import Callable
from contextlib import closing, suppress
from importlib import import_module
from typing import Any

from sqlalchemy import URL, Engine

from scheduler_core.errors import SettingError
from scheduler_core.store.connection.drivers import server_engine, with_driver
from scheduler_core.store.connection.tls import (
    Mode,
    NoTlsError,
    Tls,
    is_no_tls_error,
    pop_tls_options,
)
from scheduler_core.store.connection.url_options import without_ignored_options
from scheduler_core.time_limits import ANSWER_SECONDS, CONNECT_SECONDS, STALL_SECONDS, TURN_SECONDS

# MySQL has no limit for idle transactions alone. The pool reopens what wait_timeout drops.
_SESSION = (
    f"SET NAMES utf8mb4, innodb_lock_wait_timeout = {TURN_SECONDS}, wait_timeout = {STALL_SECONDS}"
)
_CAPABLE_OF_TLS = 2048


def open_mysql(url: URL) -> Engine:
    url, tls = pop_tls_options(without_ignored_options(with_driver(url)))
    if not (url.database or url.query.keys() & {"database", "db", "read_default_file"}):
        raise SettingError("SCHEDULE_DATABASE_URL names no database. Add /NAME after the host.")
    driver = url.get_driver_name()
    is_preferred = tls.mode is Mode.PREFERRED
    # Not every driver can prefer TLS, so the first try requires it.
    first = tls._replace(mode=Mode.REQUIRED) if is_preferred else tls
    arguments = _tls_arguments(driver, first)

    def open_with(connect: Callable[..., Any], *, needs_tls: bool, **more: Any) -> Any:
        if _lacks_read_timeout(driver):
            connection = connect(use_pure=True, **more)
            connection._socket.set_connection_timeout(ANSWER_SECONDS)
        else:
            connection = connect(**more)
        try:
            if needs_tls and not _is_encrypted(connection):
                raise NoTlsError("the URL requires TLS, and the server does not offer it")
            with closing(connection.cursor()) as cursor:
                cursor.execute(_SESSION)
        except BaseException:
            with suppress(Exception):
                connection.close()
            raise
        return connection

    def opener(connect: Callable[..., Any]) -> Any:
        try:
            return open_with(connect, needs_tls=first.is_required, **arguments)
        except Exception as error:
            if "does not support ssl_mode" in str(error):
                raise SettingError(
                    "SCHEDULE_DATABASE_URL sets a TLS mode, which this mysqlclient cannot follow. "
                    "Run: pip install 'mysqlclient>=2.2'"
                ) from None
            if not (is_preferred and is_no_tls_error(error)):
                raise
        return open_with(connect, needs_tls=False)

    return server_engine(url, _defaults(driver), opener, isolation_level="READ COMMITTED")


def _defaults(driver: str) -> dict[str, Any]:
    timeouts = {"connect_timeout": CONNECT_SECONDS, "read_timeout": ANSWER_SECONDS}
    if driver == "mariadbconnector":
        return timeouts
    if driver != "mysqlconnector":
        return {**timeouts, "charset": "utf8mb4"}
    if _lacks_read_timeout(driver):
        del timeouts["read_timeout"]
    # MariaDB does not know this driver's default collation.
    return {**timeouts, "charset": "utf8mb4", "collation": "utf8mb4_general_ci"}


def _lacks_read_timeout(driver: str) -> bool:
    return driver == "mysqlconnector" and import_module("mysql.connector").__version_info__ < (9, 2)


def _tls_arguments(driver: str, tls: Tls) -> dict[str, Any]:
    if tls.mode is Mode.DISABLED:
        if driver == "mysqldb":
            return {"ssl_mode": "DISABLED"}
        return {"ssl": False} if driver == "mariadbconnector" else {"ssl_disabled": True}
    if not tls.is_required:
        return {}
    if driver == "pymysql":
        if tls.mode is None and tls.has_ca:
            # As the driver itself reads ssl_ca.
            tls = tls._replace(mode=Mode.VERIFY_IDENTITY)
        return {"ssl": tls.context()}
    if driver == "mysqldb":
        given = {"ssl": tls.details, "ssl_mode": tls.mode and tls.mode.name}
        return {key: value for key, value in given.items() if value}
    details = {f"ssl_{name}": value for name, value in tls.details.items()}
    if driver == "mariadbconnector":
        return {**details, "ssl": True, "ssl_verify_cert": tls.is_verified}
    if tls.is_verified and not tls.has_ca:
        raise SettingError(
            "SCHEDULE_DATABASE_URL: to verify the server, mysqlconnector needs ssl_ca=FILE."
        )
    identity = tls.mode is Mode.VERIFY_IDENTITY
    return {**details, "ssl_verify_cert": tls.has_ca, "ssl_verify_identity": identity}


def _is_encrypted(connection: Any) -> bool:
    """Several drivers go on in the clear when the server has no TLS."""
    if capabilities := getattr(connection, "server_capabilities", None):
        # Unlike the status below, this is true behind a proxy too.
        return bool(capabilities & _CAPABLE_OF_TLS)
    with closing(connection.cursor()) as cursor:
        cursor.execute("SHOW SESSION STATUS LIKE 'Ssl_cipher'")
        return any(cipher for _, cipher in cursor.fetchall())
