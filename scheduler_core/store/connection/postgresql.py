"""Connecting to PostgreSQL. Nothing relies on a session, which a pooler may swap at any commit."""

import os
import re
from collections.abc import Callable
from typing import Any

from sqlalchemy import URL, Connection, Engine, event, func, select, text

from scheduler_core.errors import SettingError, StoreError
from scheduler_core.store.connection.drivers import server_engine, with_driver
from scheduler_core.store.connection.tls import Mode, Tls, is_no_tls_error, pop_tls_options
from scheduler_core.store.connection.url_options import pop_options, without_ignored_options
from scheduler_core.store.tables import TABLE_NAMES
from scheduler_core.store.types import foreign_encodings
from scheduler_core.time_limits import ANSWER_SECONDS, CONNECT_SECONDS, TURN_SECONDS

_LIBPQ_MODES = dict(
    zip(Mode, ("disable", "prefer", "require", "verify-ca", "verify-full"), strict=True)
)
_LIBPQ_DETAILS = {
    "ca": "sslrootcert",
    "cert": "sslcert",
    "key": "sslkey",
    "password": "sslpassword",
}
# Python's codecs with the same characters. Its own euc_jis_2004 has more than the server's.
_CODECS = {
    "EUC_CN": "gb2312",
    "EUC_JIS_2004": "shift_jis_2004",
    "EUC_JP": "euc_jp",
    "EUC_KR": "euc_kr",
}
_LIMITED_COLUMNS = text(
    "SELECT relname, attname FROM pg_attribute JOIN pg_class ON pg_class.oid = attrelid "
    "WHERE relname = ANY(:tables) AND pg_table_is_visible(attrelid) "
    "AND atttypid = 'varchar'::regtype AND atttypmod > 0"
)


def open_postgresql(url: URL) -> Engine:
    url, tls = pop_tls_options(without_ignored_options(with_driver(url)))
    url, schemas = pop_options(url, ("schema", "currentschema", "searchpath"))
    for name in tls.details.keys() - _LIBPQ_DETAILS:
        raise SettingError(f"SCHEDULE_DATABASE_URL: PostgreSQL has no ssl_{name}. Remove it.")
    engine = (_open_pg8000 if url.get_driver_name() == "pg8000" else _open_libpq)(url, tls)
    if schemas:
        _set_search_path(engine, schemas[-1][1])
    return engine


def _set_search_path(engine: Engine, schemas: str) -> None:
    quote = engine.dialect.identifier_preparer.quote_identifier
    path = ",".join(quote(name.strip(' "')) for name in schemas.split(","))
    search = select(func.set_config("search_path", path, True), func.current_schema())

    @event.listens_for(engine, "begin")
    def set_path(connection: Connection) -> None:
        if connection.execute(search).one()[1] is None:
            raise StoreError(
                f"SCHEDULE_DATABASE_URL names the schema {schemas}, which does not exist or is "
                "closed to this role. Create it with CREATE SCHEMA, or GRANT its use."
            )


def _open_libpq(url: URL, tls: Tls) -> Engine:
    defaults: dict[str, Any] = {
        "client_encoding": "utf8",
        "connect_timeout": CONNECT_SECONDS,
        "tcp_user_timeout": 30_000,
        "keepalives_idle": 10,
        "keepalives_interval": 5,
        **{_LIBPQ_DETAILS[name]: value for name, value in tls.details.items()},
    }
    mode = tls.mode
    if tls.has_ca and mode in (None, Mode.PREFERRED, Mode.REQUIRED):
        # In a weaker mode, libpq ignores a missing file, or drops TLS at a wrong certificate.
        is_stricter_outside = not mode and os.environ.get("PGSSLMODE") == "verify-full"
        mode = Mode.VERIFY_IDENTITY if is_stricter_outside else Mode.VERIFY_CA
    if mode:
        defaults["sslmode"] = _LIBPQ_MODES[mode]
    if url.get_driver_name() == "psycopg":
        # A prepared statement belongs to a session.
        defaults["prepare_threshold"] = None

    def opener(connect: Callable[..., Any]) -> Any:
        connection = _connect_or_fall_back(tls, connect, lambda: connect(sslmode="disable"))
        _note_encoding(engine, connection.info.parameter_status("server_encoding"))
        return connection

    engine = server_engine(
        url, defaults, opener, isolation_level="READ COMMITTED", use_native_hstore=False
    )
    return engine


def _open_pg8000(url: URL, tls: Tls) -> Engine:
    url, timeouts = pop_options(url, ("connecttimeout",))
    given = [int(value) for _, value in timeouts if value.isdecimal()]
    defaults: dict[str, Any] = {"timeout": max(given, default=0) or CONNECT_SECONDS}
    # Before release 1.31 the driver does not try TLS by itself.
    is_encrypted = tls.is_required or tls.mode is Mode.PREFERRED
    secure = {"ssl_context": tls.context()} if is_encrypted else {}

    def opener(connect: Callable[..., Any]) -> Any:
        connection = _connect_or_fall_back(tls, lambda: connect(**secure), connect)
        # The driver has one timeout for connecting and for answers.
        connection._usock.settimeout(ANSWER_SECONDS)
        # Bytes before release 1.31, and text since.
        statuses = {
            os.fsdecode(k): os.fsdecode(v) for k, v in dict(connection.parameter_statuses).items()
        }
        _note_encoding(engine, statuses.get("server_encoding"))
        return connection

    engine = server_engine(url, defaults, opener, client_encoding="utf8")

    # SQLAlchemy would set this for the session.
    @event.listens_for(engine, "begin")
    def set_isolation(connection: Connection) -> None:
        level = connection.get_execution_options().get("pg8000_isolation", "READ COMMITTED")
        connection.exec_driver_sql(f"SET TRANSACTION ISOLATION LEVEL {level}")

    return engine


def use_repeatable_read(connection: Connection) -> None:
    """Call this before the connection's first statement."""
    if connection.dialect.driver == "pg8000":
        connection.execution_options(pg8000_isolation="REPEATABLE READ")
    else:
        connection.execution_options(isolation_level="REPEATABLE READ")


def _connect_or_fall_back(tls: Tls, secure: Callable[[], Any], clear: Callable[[], Any]) -> Any:
    try:
        return secure()
    except Exception as error:
        if not (tls.mode is Mode.PREFERRED and is_no_tls_error(error)):
            raise
    return clear()


def _note_encoding(engine: Engine, encoding: str | None) -> None:
    if encoding == "SQL_ASCII":
        # It keeps whatever bytes it is sent.
        foreign_encodings[engine.dialect] = "utf8"
    elif encoding and encoding != "UTF8":
        is_one_byte = re.fullmatch(r"(LATIN|WIN|ISO_8859_)\d+|KOI8.", encoding)
        codec = encoding.replace("WIN", "cp").replace("KOI8", "koi8_")
        foreign_encodings[engine.dialect] = codec if is_one_byte else _CODECS.get(encoding, "ascii")


def lift_length_limits(engine: Engine) -> None:
    """Outside UTF8, one character may take several places in a column. `Words` still cuts text."""
    with engine.connect() as connection:
        limited = connection.execute(_LIMITED_COLUMNS, {"tables": list(TABLE_NAMES)}).all()
        for table, column in limited:
            connection.exec_driver_sql(f"SET LOCAL lock_timeout = '{TURN_SECONDS}s'")
            connection.exec_driver_sql(f'ALTER TABLE {table} ALTER "{column}" TYPE varchar')
            # Holding one table's lock at a time, this cannot deadlock with a tick.
            connection.commit()
