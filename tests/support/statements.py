"""Counting the statements that this process sends."""

from contextlib import contextmanager

from sqlalchemy import Engine, event


@contextmanager
def sent_statements():
    """Yields a list. A statement that a driver repeats for each row is in it that often."""
    sent = []

    def note(connection, _cursor, statement, parameters, _context, is_many):
        database = connection.dialect.name
        # SQLite is in this process, and MySQL's drivers make one INSERT of many rows.
        is_one = database == "sqlite" or (database == "mysql" and statement.startswith("INSERT"))
        sent.extend([statement] * (len(parameters) if is_many and not is_one else 1))

    event.listen(Engine, "before_cursor_execute", note)
    try:
        yield sent
    finally:
        event.remove(Engine, "before_cursor_execute", note)
