"""The three databases, set up as in production."""

from tests.support.databases import MariaDB, PostgreSQL


class DurablePostgreSQL(PostgreSQL):
    """With the default that the tests turn off: a commit waits for the disk."""

    def start_command(self):
        return [*super().start_command(), "-c", "fsync=on"]


class DurableMariaDB(MariaDB):
    def start_command(self):
        return [*super().start_command(), "--innodb-flush-log-at-trx-commit=1"]


SERVERS = {"SQLite": None, "PostgreSQL": DurablePostgreSQL, "MariaDB": DurableMariaDB}


def each_database(names=tuple(SERVERS)):
    """Yields each one's name and server, which is None for SQLite. One runs at a time."""
    for name in names:
        server = SERVERS[name] and SERVERS[name]()
        try:
            yield name, server
        finally:
            if server:
                server.remove()
