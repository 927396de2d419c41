"""Alerts about a database outage. A marker file records each destination that was alerted."""

import os
from pathlib import Path
from urllib.parse import quote

from scheduler_core.clock import minute_number
from scheduler_core.engine import Engine
from scheduler_core.errors import SchedulerError
from scheduler_core.store.outbox import Alert
from scheduler_core.system.app_traits import short_digest

_MINUTES_BETWEEN_REPEATS = 30


def outage_alert(engine: Engine, error: SchedulerError) -> Alert:
    title = f"No task starts on {engine.settings.host}: the database cannot be used"
    return Alert("database", title, f"{title}. {error}", "")


def recovery_alert(engine: Engine) -> Alert:
    host = engine.settings.host
    return Alert("recovered", f"{host} recovered", f"{host} can use the database again.", "/")


def mark_alerted(engine: Engine, key: str) -> bool:
    """Create the marker, and return whether the alert has to be sent."""
    try:
        engine.settings.make_state_dir()
        _marker(engine, key).touch(mode=0o600, exist_ok=False)
    except OSError:
        if os.path.exists(_marker(engine, key)):
            return False
        # A full disk may be the cause of the outage. With no marker, repeat the alert by the clock.
        return minute_number(engine.clock.now()) % _MINUTES_BETWEEN_REPEATS == 0
    return True


def unmark(engine: Engine, key: str) -> bool:
    """Remove the marker, and return whether there was one."""
    try:
        _marker(engine, key).unlink()
    except OSError:
        return False
    return True


def _marker(engine: Engine, key: str) -> Path:
    environment = quote(engine.settings.environment, safe="")
    # Two apps may share the state folder, and without the database only this tells them apart.
    app = short_digest(engine.settings.app_name or (engine.app.name, engine.traits.folders[0]))
    return engine.settings.state_dir / f"outage-{environment}-{app}-{key}"
