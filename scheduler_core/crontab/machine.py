"""The timezone and the home folders that this machine's cron uses."""

import os
import pwd

import tzlocal

from scheduler_core.errors import RefusedError
from scheduler_core.timing.zones import system_zone


def machine_timezone() -> str:
    """The zone that this machine's cron goes by."""
    try:
        name = tzlocal.get_localzone_name()
        # With no zone set up at all, the C library uses UTC.
        if not name and os.path.exists("/etc/localtime"):
            raise LookupError(name)
        return system_zone(name or "UTC").key
    except (LookupError, ValueError, OSError):
        raise RefusedError(
            "This machine's timezone has no name. Give it with --timezone."
        ) from None


def own_home() -> str:
    """Cron takes it from the user database, whatever HOME says."""
    try:
        return pwd.getpwuid(os.getuid()).pw_dir
    except KeyError:
        return os.path.expanduser("~")


def home_of(user: str) -> str | None:
    try:
        return pwd.getpwnam(user).pw_dir
    except KeyError:
        return None
