"""The app's open files and sockets: which of them a fork may share."""

import fcntl
import gc
import io
import os
import socket
import stat
from contextlib import suppress
from typing import Any

from scheduler_core.runner.forking.obstacle import Obstacle
from scheduler_core.runner.streams import leads_to_console

# Their connections have a descriptor, and no socket object.
_DRIVERS = ("psycopg", "psycopg2.extensions", "MySQLdb.connections")


def open_descriptors() -> list[int]:
    """Those above standard error. One of them belonged to the listing and is closed again."""
    return [fd for fd in map(int, os.listdir("/proc/self/fd")) if fd > 2]


def is_safe_to_share(fd: int) -> bool:
    # In a run, that has to lead to the run's log.
    if leads_to_console(fd):
        return False
    mode = os.fstat(fd).st_mode
    flags = fcntl.fcntl(fd, fcntl.F_GETFL)
    append_only = bool(flags & os.O_APPEND) and flags & os.O_ACCMODE == os.O_WRONLY
    return stat.S_ISCHR(mode) or (stat.S_ISREG(mode) and append_only)


def is_parents(fd: int) -> bool:
    """Left to us by a shell or by `flock`. A child loses it, as a fresh interpreter would."""
    try:
        parents = os.stat(f"/proc/{os.getppid()}/fd/{fd}")
    except OSError:
        return False
    return os.get_inheritable(fd) and os.path.samestat(os.fstat(fd), parents)


def as_obstacle(fd: int) -> Obstacle:
    target = os.readlink(f"/proc/self/fd/{fd}")
    kind = target.partition(":[")[0]
    opened = f"a {kind}" if kind in ("socket", "pipe") else target
    return Obstacle(f"opens {opened} and keeps it open", lambda: _object_on(fd))


def _object_on(fd: int) -> Any:
    for each in gc.get_objects():
        kind = type(each)
        if issubclass(kind, socket.socket | io.FileIO) or kind.__module__ in _DRIVERS:
            with suppress(Exception):
                if each.fileno() == fd:
                    return each
    return None
