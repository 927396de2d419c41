"""Alerts about the database itself. A file for each destination notes that it has been told."""

import os
from pathlib import Path
from urllib.parse import quote

from scheduler_core.clock import minute_number
from scheduler_core.engine import Engine
from scheduler_core.errors import SchedulerError
from scheduler_core.store.outbox import Alert

_UNMARKED_EVERY_MINUTES = 30


def beginning(engine: Engine, error: SchedulerError) -> Alert:
    title = f"No task starts on {engine.settings.host}: the database cannot be used"
    return Alert("database", title, f"{title}. {error}", "")


def ending(engine: Engine) -> Alert:
    host = engine.settings.host
    return Alert("recovered", f"{host} recovered", f"{host} can use the database again.", "/")


def mark(engine: Engine, key: str) -> bool:
    """Whether this destination is still to be told."""
    try:
        engine.settings.make_state_dir()
        _marker(engine, key).touch(mode=0o600, exist_ok=False)
    except OSError:
        if os.path.exists(_marker(engine, key)):
            return False
        # The disk may be the very trouble. With nothing to remember by, the clock sets the pace.
        return minute_number(engine.clock.now()) % _UNMARKED_EVERY_MINUTES == 0
    return True


def unmark(engine: Engine, key: str) -> bool:
    """Whether this destination had been told."""
    try:
        _marker(engine, key).unlink()
    except OSError:
        return False
    return True


def _marker(engine: Engine, key: str) -> Path:
    environment = quote(engine.settings.environment, safe="")
    return engine.settings.state_dir / f"outage-{environment}-{key}"
