"""Whether the booted app may be forked.

A connection, thread or file position that crosses a fork corrupts data without a word.
"""

import atexit
import gc
import io
import sys
from contextlib import suppress
from functools import cached_property
from typing import Any

from flask import Flask

from scheduler_core.engine import Engine
from scheduler_core.runner.app_context import launcher_has_cleanup
from scheduler_core.runner.forking import descriptors, gevent_loop, random_state
from scheduler_core.runner.forking.obstacle import Obstacle, is_library
from scheduler_core.runner.forking.threads import Threads
from scheduler_core.runner.streams import log_handlers, standard_streams
from scheduler_core.system.processes import own_age

_STANDARD_EXIT_HANDLERS = ("gc", "logging", "multiprocessing.util", "weakref")


class ForkSafety:
    """Made before the supervisor opens anything. It runs no user code, so the answer holds."""

    def __init__(self, engine: Engine) -> None:
        # What a fresh interpreter costs: this process has done little else yet.
        self._boot_seconds = own_age()
        self.shared_descriptors: set[int] = set()
        self._loop_descriptors: set[int] = set()
        self.threads: Threads | None = None
        self._process_obstacle = self._inspect_process(engine)

    @cached_property
    def obstacle(self) -> Obstacle | str | None:
        """What prevents forking. `str()` puts it into words."""
        return (
            self._process_obstacle
            or gevent_loop.find_greenlet()
            or _exit_handlers()
            or random_state.find_generator()
            or (self.threads.find_obstacle() if self.threads else None)
        )

    def profile(self) -> dict[str, Any]:
        """What a host's record says of it, for `doctor`."""
        if not self.obstacle:
            return {"fork_obstacle": None}
        return {"fork_obstacle": str(self.obstacle), "boot_seconds": round(self._boot_seconds, 2)}

    @property
    def is_plain(self) -> bool:
        """Whether the process has nothing that needs the interpreter's own exit."""
        return not (self._process_obstacle or self.threads)

    @cached_property
    def allows_a_row(self) -> bool:
        """Of forks that are prepared together. Between two, a thread might wake or connect."""
        return not (self.obstacle or (self.threads and self.threads.run_python))

    @property
    def has_background_work(self) -> bool:
        return bool(self.threads or self._loop_descriptors)

    def foreign_descriptors(self) -> set[int]:
        """Those that are open now, and that a fork must not keep."""
        return {*descriptors.open_descriptors()} - self.shared_descriptors - self._loop_descriptors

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

    def _inspect_process(self, engine: Engine) -> Obstacle | str | None:
        if not engine.settings.fork:
            return "SCHEDULE_FORK is off"
        if sys.platform != "linux":
            return "the system libraries of macOS are not safe in a forked process"
        if launcher_has_cleanup(engine.flask_command):
            return "the launcher has something to clean up when its command ends"
        engine.store.close()
        _close_flask_sqlalchemy_pools(engine.app)
        self.threads = Threads()
        self._loop_descriptors = gevent_loop.start_loop()
        for fd in sorted(self.foreign_descriptors()):
            with suppress(OSError):
                if descriptors.is_safe_to_share(fd):
                    self.shared_descriptors.add(fd)
                elif not descriptors.is_parents(fd):
                    return descriptors.as_obstacle(fd)
        return None


def _close_flask_sqlalchemy_pools(app: Flask) -> None:
    if extension := app.extensions.get("sqlalchemy"):
        with app.app_context():
            for engine in getattr(extension, "engines", {}).values():
                # Closing an in-memory database would empty it.
                name = engine.url.database or ":memory:"
                in_memory = ":memory:" in name or engine.url.query.get("mode") == "memory"
                if not (engine.dialect.name == "sqlite" and in_memory):
                    engine.dispose()


def _exit_handlers() -> Obstacle | None:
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
        if module not in _STANDARD_EXIT_HANDLERS and not is_library(module):
            name = getattr(handler, "__qualname__", type(handler).__name__)
            return Obstacle(f"registers {name} with atexit")
    return None
