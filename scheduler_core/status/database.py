"""Which database is in use, and whether it is the right kind."""

from scheduler_core.engine import Engine


def database_address(engine: Engine) -> str:
    """Without its password. Raises if the setting can never work."""
    return engine.store.address


def unshared_store_warning(engine: Engine) -> str | None:
    """`on_one_server()` says that there are several servers, and they cannot share a file."""
    if engine.store.is_shareable:
        return None
    names = [task.name for task in engine.tasks if task.on_one_server]
    if not names:
        return None
    more = f" and {len(names) - 1} more" if len(names) > 1 else ""
    return (
        f"on_one_server() is set on {names[0]}{more}, but servers cannot share a SQLite file, so "
        "each would run it. Set SCHEDULE_DATABASE_URL to a PostgreSQL or MySQL database."
    )
