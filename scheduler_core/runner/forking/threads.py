"""The app's threads. A fork has none of them, unless their library starts them there again."""

import dis
import os
import select
import signal
import sys
import threading
import traceback
import warnings
import weakref
from collections import Counter
from contextlib import suppress
from pathlib import Path
from types import FrameType
from typing import Any

from scheduler_core.runner.forking.obstacle import Obstacle, is_library

_TRIAL_SECONDS = 2
_WAITING = ("threading", "queue", "selectors")


class BusyThreadError(Exception):
    """A thread may hold a lock just now, which would stay locked in a fork."""


def fork() -> int:
    """`os.fork()`, without the warning about threads that Python has had since 3.12."""
    if threading.active_count() == 1:
        return os.fork()
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        return os.fork()


class Threads:
    """Those that the process has when this is made, other than the main one."""

    def __init__(self) -> None:
        self._python = {thread: work_of(thread) for thread in _background_threads()}
        known = {os.getpid(), *(thread.native_id for thread in self._python)}
        self._native = set(map(int, os.listdir("/proc/self/task"))) - known

    def __bool__(self) -> bool:
        return bool(self._python or self._native)

    @property
    def run_python(self) -> bool:
        return bool(self._python)

    def find_obstacle(self) -> Obstacle | None:
        """Makes one fork as a trial, since what a library does about a fork cannot be looked up."""
        restarted = Counter(_work_in_a_fork() if self else ())
        frames = sys._current_frames()
        for thread, work in self._python.items():
            restarted[name := _name_of(work)] -= 1
            if restarted[name] < 0:
                # The worker of a pool runs Python's own code, for whoever holds the pool.
                is_pythons = _package(name) in sys.stdlib_module_names
                thing = thread if is_pythons else work
                return Obstacle(f"starts the thread {thread.name!r}", weakref.ref(thing))
            # It is likely to stay there, and `doctor` should say why no run is forked.
            if (frame := frames.get(thread.ident or 0)) and _app_may_hold_a_lock(frame):
                where = "inside a `with` or a `try`, where it may hold a lock,"
                return Obstacle(f"leaves the thread {thread.name!r} {where}")
        # OpenBLAS ends its threads before a fork, and starts them again when it needs them.
        for number in sorted(self._native):
            with suppress(OSError):
                name = Path(f"/proc/self/task/{number}/comm").read_text().strip()
                return Obstacle(f"has a C library start the thread {name!r}")
        return None

    def require_rest(self) -> None:
        frames = sys._current_frames()
        for thread, work in self._python.items():
            if (frame := frames.get(thread.ident or 0)) and not _is_at_rest(frame, work):
                raise BusyThreadError


def _is_at_rest(innermost: FrameType, work: Any) -> bool:
    """A library renews its own locks in a fork, but not those of an import, a client or the app."""
    is_at_home = _package(_module_at(innermost)) in (*_WAITING, _package(work.__module__))
    return is_at_home and not _app_may_hold_a_lock(innermost)


def _app_may_hold_a_lock(innermost: FrameType) -> bool:
    return any(_is_in_apps_block(frame) for frame, _ in traceback.walk_stack(innermost))


def _is_in_apps_block(frame: FrameType) -> bool:
    """Inside a `with` or a `try` of the app's own code."""
    module = _module_at(frame)
    if _package(module) in sys.stdlib_module_names or is_library(module):
        return False
    blocks = dis.Bytecode(frame.f_code).exception_entries  # type: ignore[attr-defined]
    return any(block.start <= frame.f_lasti < block.end for block in blocks)


def _module_at(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _background_threads() -> list[threading.Thread]:
    return [each for each in threading.enumerate() if each is not threading.main_thread()]


def work_of(thread: threading.Thread) -> Any:
    """The function that it runs, or else its class."""
    target = getattr(thread, "_target", None)
    function = getattr(target, "__func__", target)
    return function if getattr(function, "__code__", None) else type(thread)


def _name_of(work: Any) -> str:
    return f"{work.__module__}.{work.__qualname__}"


def _package(module: str | None) -> str:
    return (module or "").partition(".")[0]


def _work_in_a_fork() -> list[str]:
    source, sink = os.pipe()
    with open(source, "rb", 0) as answer:
        with open(sink, "wb", 0) as to_parent:
            if (pid := fork()) == 0:
                try:
                    names = (_name_of(work_of(thread)) for thread in _background_threads())
                    to_parent.write("\n".join(["", *names]).encode())
                finally:
                    os._exit(0)
        waiting = select.poll()
        waiting.register(answer)
        received = answer.read(65536) if waiting.poll(_TRIAL_SECONDS * 1000) else b""
    with suppress(ProcessLookupError, ChildProcessError):
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
    return received.decode(errors="replace").splitlines()
