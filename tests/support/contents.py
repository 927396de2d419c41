"""Every row of a database, read without the code of `copy-to` and without changing anything."""

from contextlib import contextmanager

from sqlalchemy import JSON, create_engine, make_url, select

from scheduler_core.store.connection import open_engine
from scheduler_core.store.tables import metadata
from scheduler_core.store.types import Words


@contextmanager
def connected(url):
    url = make_url(url)
    if url.get_backend_name() == "sqlite":
        engine = create_engine(url)
    else:
        # For the escapes of a database that is not in UTF8.
        engine = open_engine(url.set(drivername=url.get_backend_name()), None)
    try:
        with engine.begin() as connection:
            yield connection
    finally:
        engine.dispose()


def stream_rows(url):
    """Each row with its table's name, in an order that is the same on every database."""
    with connected(url) as connection:
        if connection.dialect.name == "mysql":
            # The reader may pause for as long as it likes.
            connection.exec_driver_sql("SET SESSION wait_timeout = 600, net_write_timeout = 600")
        for table in metadata.sorted_tables:
            # JSON's null and SQL's are both None.
            nulls = [column.is_(None) for column in table.c if isinstance(column.type, JSON)]
            query = select(table, *nulls).order_by(*table.primary_key)
            rows = map(tuple, connection.execute(query.execution_options(yield_per=500)))
            if any(isinstance(column.type, Words) for column in table.primary_key):
                rows = sorted(rows, key=repr)
            yield from ((table.name, row) for row in rows)


def contents(url):
    return list(stream_rows(url))
