"""Whether the booted app may be forked.

A connection, thread or file position that crosses a fork corrupts data without a word.
"""

import atexit
import fcntl
import gc
import io
import os
import random
import stat
import sys
import tempfile
from contextlib import suppress
from functools import cached_property
from typing import Any

from flask import Flask

from scheduler_core.engine import Engine
from scheduler_core.runner.app_context import launcher_has_cleanup
from scheduler_core.runner.streams import leads_to_console, log_handlers, standard_streams
from scheduler_core.text import counted

_STANDARD_EXIT_HANDLERS = ("gc", "logging", "multiprocessing.util", "weakref")


def open_descriptors() -> list[int]:
    """Those above standard error. One of them belonged to the listing and is closed again."""
    return [fd for fd in map(int, os.listdir("/proc/self/fd")) if fd > 2]


class ForkSafety:
    """Made before the supervisor opens anything. It runs no user code, so the answer holds."""

    def __init__(self, engine: Engine) -> None:
        self.shared_descriptors: set[int] = set()
        # One among the threads and descriptors that the process has.
        self.process_obstacle = self._inspect_process(engine)

    @cached_property
    def obstacle(self) -> str | None:
        """What prevents forking, in words."""
        return self.process_obstacle or _exit_handlers() or _random_state()

    @cached_property
    def shared_files(self) -> list[io.IOBase]:
        """The file objects on the append-only descriptors, whose buffers hold unwritten bytes."""
        found: list[io.IOBase] = []
        buffered = (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom)
        for candidate in gc.get_objects() if self.shared_descriptors else ():
            if type(candidate) in buffered:
                with suppress(OSError, ValueError):
                    if candidate.fileno() in self.shared_descriptors:
                        found.append(candidate)
        return found

    def flush(self) -> None:
        """Write out what is buffered, or every child would write it again."""
        buffers: list[Any] = [*reversed(log_handlers()), *self.shared_files, *standard_streams()]
        for buffered in buffers:
            # An app's own wrapper may have no `flush`.
            with suppress(OSError, ValueError, AttributeError):
                buffered.flush()

    def _inspect_process(self, engine: Engine) -> str | None:
        if not engine.settings.fork:
            return "SCHEDULE_FORK is off"
        if sys.platform != "linux":
            return "the system libraries of macOS are not safe in a forked process"
        if launcher_has_cleanup(engine.flask_command):
            return "the launcher has something to clean up when its command ends"
        engine.store.close()
        _close_flask_sqlalchemy_pools(engine.app)
        if (threads := len(os.listdir("/proc/self/task"))) > 1:
            return f"the app starts {counted(threads - 1, 'background thread')} when it is imported"
        for fd in open_descriptors():
            with suppress(OSError):
                if _is_safe_to_share(fd):
                    self.shared_descriptors.add(fd)
                elif not _is_parents(fd):
                    target = os.readlink(f"/proc/self/fd/{fd}")
                    return f"the app opens {target} when it is imported, and keeps it open"
        return None


def _is_safe_to_share(fd: int) -> bool:
    # In a run, that has to lead to the run's log.
    if leads_to_console(fd):
        return False
    mode = os.fstat(fd).st_mode
    flags = fcntl.fcntl(fd, fcntl.F_GETFL)
    append_only = bool(flags & os.O_APPEND) and flags & os.O_ACCMODE == os.O_WRONLY
    return stat.S_ISCHR(mode) or (stat.S_ISREG(mode) and append_only)


def _is_parents(fd: int) -> bool:
    """Left to us by a shell or by `flock`. A child loses it, as a fresh interpreter would."""
    try:
        parents = os.stat(f"/proc/{os.getppid()}/fd/{fd}")
    except OSError:
        return False
    return os.get_inheritable(fd) and os.path.samestat(os.fstat(fd), parents)


def _close_flask_sqlalchemy_pools(app: Flask) -> None:
    if extension := app.extensions.get("sqlalchemy"):
        with app.app_context():
            for engine in getattr(extension, "engines", {}).values():
                # Closing an in-memory database would empty it.
                name = engine.url.database or ":memory:"
                in_memory = ":memory:" in name or engine.url.query.get("mode") == "memory"
                if not (engine.dialect.name == "sqlite" and in_memory):
                    engine.dispose()


def _exit_handlers() -> str | None:
    """The app's own may clean up what all forked runs share. Libraries allow for forks."""
    handlers: list[Any] = []

    class Collector:
        def __eq__(self, handler: object) -> bool:
            handlers.append(handler)
            return False

        def __call__(self) -> None: ...

    # There is no list to read, but `unregister` compares its argument with each one.
    atexit.unregister(Collector())
    for handler in handlers:
        module = getattr(handler, "__module__", None) or ""
        file = getattr(sys.modules.get(module), "__file__", None) or ""
        if module not in _STANDARD_EXIT_HANDLERS and "-packages/" not in file:
            name = getattr(handler, "__qualname__", type(handler).__name__)
            return f"the app registers {name} with atexit when it is imported"
    return None


def _random_state() -> str | None:
    """A generator made at import would give every forked run the same numbers."""
    if "numpy.random" in sys.modules:
        return "the app imports numpy.random, whose state a fork would repeat"
    # These two reseed themselves in a child.
    reseeded = random._inst, getattr(tempfile._name_sequence, "_rng", None)  # type: ignore[attr-defined]
    for candidate in gc.get_referrers(random.Random):
        if type(candidate) is random.Random and candidate not in reseeded:
            return "the app makes a random.Random when it is imported, which a fork would repeat"
    return None
