"""Ending a process as the interpreter would, without the 30 ms of tearing its modules down."""

import _thread
import atexit
import ctypes
import gc
import io
import os
import threading
import time
from contextlib import suppress
from types import CellType, FunctionType, MethodType
from typing import Any

from scheduler_core.runner.forking.safety import ForkSafety
from scheduler_core.system import garbage_collector

_FLUSH_C_STREAMS = ctypes.CDLL(None).fflush
_FINALIZING_SECONDS = 5
# Nearly all objects. `hasattr` would make and drop an exception for each.
_PLAIN_TYPES = (tuple, dict, list, FunctionType, CellType, MethodType)
# Wrappers such as GzipFile write their trailers into the plain files, so those close last.
_CLOSING_ORDER: dict[type, int] = {
    io.TextIOWrapper: 0,
    io.BufferedWriter: 2,
    io.BufferedRandom: 2,
    io.FileIO: 3,
}


def exit_early(safety: ForkSafety, code: int) -> None:
    """End the tick's own process as a child does, if that is safe. It saves 3% of a tick."""
    if safety.is_plain:
        gc.freeze()
        garbage_collector.restore()
        shut_down(safety, code)
        os._exit(code)


def shut_down(safety: ForkSafety, code: int) -> None:
    """What is frozen is left alone: it is not this process's own."""
    threading._shutdown()  # type: ignore[attr-defined]
    atexit._run_exitfuncs()
    if threading.active_count() > 1:
        # A daemon thread may hold a lock that a finalizer waits for.
        _thread.start_new_thread(_exit_after, (_FINALIZING_SECONDS, code))
    safety.flush()
    _FLUSH_C_STREAMS(None)
    unfinished = [each for each in gc.get_objects() if _needs_finalizing(each)]
    for each in unfinished:
        if type(each) in _CLOSING_ORDER:
            with suppress(Exception):
                each.flush()
    for each in sorted(unfinished, key=lambda each: _CLOSING_ORDER.get(type(each), 1)):
        with suppress(Exception):
            type(each).__del__(each)
    safety.flush()


def _needs_finalizing(candidate: Any) -> bool:
    if type(candidate) in _PLAIN_TYPES or not hasattr(type(candidate), "__del__"):
        return False
    try:
        # A reader has nothing to save, and closing it waits for a thread that is reading.
        return not isinstance(candidate, io.IOBase) or candidate.writable()
    except Exception:
        return False


def _exit_after(seconds: float, code: int) -> None:
    time.sleep(seconds)
    os._exit(code)
