"""The URL and the driver that an app already has work, or are refused with the fix."""

import sys
import time

import pytest
from sqlalchemy import Engine, event

from scheduler_core.errors import SettingError, StoreError
from scheduler_core.store.connection import mysql
from tests.store.drivers import MYSQL, POSTGRESQL, ask
from tests.support.waiting import free_port

MODULES = ["psycopg", "psycopg2", "pg8000", "pymysql", "MySQLdb", "mysql.connector", "mariadb"]


def keep_only(monkeypatch, *installed):
    for module in set(MODULES) - set(installed):
        monkeypatch.setitem(sys.modules, module, None)


@pytest.mark.parametrize(
    ("scheme", "installed", "driver"),
    [
        ("postgresql", ["psycopg", "psycopg2"], "psycopg"),
        ("postgresql", ["psycopg2"], "psycopg2"),
        ("postgres", ["psycopg2"], "psycopg2"),
        ("postgres+psycopg2", ["psycopg", "psycopg2"], "psycopg2"),
        ("postgresql+asyncpg", ["psycopg2"], "psycopg2"),
        ("postgresql+psycopg_async", ["psycopg"], "psycopg"),
        ("mysql", ["pymysql", "MySQLdb"], "pymysql"),
        ("mysql", ["MySQLdb"], "mysqldb"),
        ("mysql2", ["MySQLdb"], "mysqldb"),
        ("mariadb+mysqldb", ["pymysql", "MySQLdb"], "mysqldb"),
        ("mysql+aiomysql", ["pymysql"], "pymysql"),
    ],
)
def test_the_driver_is_the_named_one_or_else_an_installed_one(
    new_url, open_store, monkeypatch, scheme, installed, driver
):
    store = open_store(new_url(scheme))
    keep_only(monkeypatch, *installed)
    with store.write() as tx:
        assert tx.connection.dialect.driver == driver


def test_an_async_sqlite_url_is_the_same_file(open_store, tmp_path):
    file = "SELECT file FROM pragma_database_list WHERE name = 'main'"
    assert ask(open_store("sqlite+aiosqlite:///shop.db"), file) == str(tmp_path / "shop.db")


@pytest.mark.parametrize(
    ("scheme", "fix"),
    [
        ("postgres", "pip install 'psycopg[binary]'"),
        ("postgresql+asyncpg", "pip install 'psycopg[binary]'"),
        ("postgresql+psycopg2", "pip install psycopg2-binary"),
        ("postgresql+pg8000", "pip install pg8000"),
        ("mysql", "pip install pymysql"),
        ("mysql+mysqldb", "pip install mysqlclient"),
        ("mysql+mysqlconnector", "pip install mysql-connector-python"),
        ("mariadb+mariadbconnector", "pip install mariadb"),
        ("mysql+pyodbc", "Remove +pyodbc"),
    ],
)
def test_a_missing_driver_is_named_by_its_package(open_store, monkeypatch, scheme, fix):
    keep_only(monkeypatch)
    with pytest.raises(SettingError) as refusal:
        ask(open_store(f"{scheme}://shop@127.0.0.1:{free_port()}/shop"), "SELECT 1")
    assert fix in str(refusal.value)


@pytest.mark.parametrize("scheme", POSTGRESQL + MYSQL)
def test_options_for_other_clients_are_passed_over(new_url, open_store, scheme):
    query = (
        "pgbouncer=true&connection_limit=1&pool_timeout=0&reconnect=true&supa=base-pooler.x"
        "&prepared_statement_cache_size=0&serverTimezone=UTC&sslmode=disable&connect_timeout=9"
    )
    assert ask(open_store(new_url(scheme, query)), "SELECT count(*) FROM schedule_runs") == 0


@pytest.mark.parametrize("scheme", POSTGRESQL + MYSQL)
def test_an_unknown_option_is_named(new_url, open_store, scheme):
    with pytest.raises(SettingError, match=r"does not take the option colour\. Remove it"):
        ask(open_store(new_url(scheme, "colour=blue")), "SELECT 1")


@pytest.mark.parametrize(
    ("rest", "cause"), [("", "names no database"), ("/shop?connect_timeout=soon", "'soon'")]
)
def test_a_faulty_mysql_url_is_explained(open_store, rest, cause):
    with pytest.raises(SettingError, match=cause):
        ask(open_store(f"mysql://shop@127.0.0.1:{free_port()}{rest}"), "SELECT 1")


@pytest.mark.parametrize("scheme", MYSQL)
def test_every_mysql_driver_limits_its_waits(new_url, open_store, monkeypatch, scheme):
    url = new_url(scheme, "autocommit=true")
    limits = "SELECT CONCAT_WS(' ', @@innodb_lock_wait_timeout, @@wait_timeout, @@autocommit + 0)"
    assert ask(open_store(url), limits) == "20 10 0"
    monkeypatch.setattr(mysql, "ANSWER_SECONDS", 1)
    began = time.monotonic()
    with pytest.raises(StoreError):
        ask(open_store(url), "SELECT SLEEP(30)")
    # An error that comes at once is not the time limit's.
    assert 0.9 < time.monotonic() - began < 30


def test_the_mysql_migration_lock_needs_no_md5_and_fits_any_database(new_url, open_store):
    statements = []

    def note(connection, cursor, statement, *_):
        statements.append(statement)

    event.listen(Engine, "before_cursor_execute", note)
    try:
        ask(open_store(new_url("mysql", name_length=64)), "SELECT 1")
    finally:
        event.remove(Engine, "before_cursor_execute", note)
    (locking,) = [each for each in statements if "GET_LOCK" in each]
    assert len(locking.split("'")[1]) <= 64
    assert not [each for each in statements if "MD5(" in each.upper()]
