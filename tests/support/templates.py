"""Databases that have their tables already, which spares each test a migration."""

import shutil
import sqlite3
from contextlib import closing

from sqlalchemy import NullPool, create_engine, inspect, make_url

from scheduler_core.store.migrate import upgrade
from scheduler_core.store.types import VERSION_TABLE


def migrated(url):
    engine = create_engine(url, poolclass=NullPool, **_options(url))
    upgrade(engine)
    return url


def _options(url):
    return {"connect_args": {"isolation_level": None}} if url.startswith("sqlite") else {}


def sqlite_template(path):
    migrated(f"sqlite:///{path}")
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    path.chmod(0o600)
    return path


def copy_sqlite(template, folder):
    (folder / "instance").mkdir(mode=0o700)
    shutil.copy(template, folder / "instance/schedule.sqlite")


def copy_on_server(server, template_url):
    """Returns the URL of the copy."""
    template = make_url(template_url).database
    if template_url.startswith("postgresql"):
        return server.new_database(f"TEMPLATE {template}")
    url = server.new_database()
    with create_engine(url, poolclass=NullPool).begin() as connection:
        run = connection.exec_driver_sql
        for table in inspect(connection).get_table_names(template):
            run(f"CREATE TABLE {table} LIKE {template}.{table}")
        run(f"INSERT INTO {VERSION_TABLE} SELECT * FROM {template}.{VERSION_TABLE}")
    return url
