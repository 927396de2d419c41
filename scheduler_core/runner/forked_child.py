"""Making a forked child begin and end as a fresh interpreter would."""

import _thread
import atexit
import ctypes
import gc
import io
import os
import signal
import sys
import threading
import time
import traceback
import weakref
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, NoReturn

from scheduler_core.runner.fork_safety import ForkSafety, open_descriptors
from scheduler_core.runner.streams import open_streams, unbuffer_streams
from scheduler_core.system import garbage_collector

_LIBC = ctypes.CDLL(None)
_FINALIZING_SECONDS = 5
# Wrappers such as GzipFile write their trailers into the plain files, so those close last.
_CLOSING_ORDER: dict[type, int] = {
    io.TextIOWrapper: 0,
    io.BufferedWriter: 2,
    io.BufferedRandom: 2,
    io.FileIO: 3,
}


def run_and_exit(
    work: Callable[[], int],
    *,
    gate: int,
    output: int,
    safety: ForkSafety,
    signal_handlers: Mapping[int, Any],
    keeps_streams: bool,
) -> NoReturn:
    """Never returns: the stack above is the supervisor's.

    The app's own `sys.stdout` is kept, but not one that a test runner put there.
    """
    code = 1
    try:
        # The collector then leaves the app's pages uncopied, and what is not frozen is the task's.
        gc.freeze()
        os.setsid()
        for number, handler in signal_handlers.items():
            signal.signal(number, handler)
        unbuffer_streams()
        _redirect_descriptors(gate, output, keep=safety.shared_descriptors)
        if not keeps_streams or None in (sys.stdout, sys.stderr):
            open_streams()
        # What the import made, such as a TemporaryDirectory, is the parent's to clean up.
        for finalizer in list(weakref.finalize._registry):  # type: ignore[attr-defined]
            finalizer.atexit = False
        garbage_collector.restore()
        code = work()
        _shut_down(safety, code)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(code)


def exit_early(safety: ForkSafety, code: int) -> None:
    """End the tick's own process as a child does, if that is safe. It saves 3% of a tick."""
    if not safety.process_obstacle:
        gc.freeze()
        garbage_collector.restore()
        _shut_down(safety, code)
        os._exit(code)


def _redirect_descriptors(gate: int, output: int, keep: set[int]) -> None:
    for source, target in ((gate, 0), (output, 1), (output, 2)):
        os.dup2(source, target)
    for fd in open_descriptors():
        if fd not in keep:
            with suppress(OSError):
                os.close(fd)


def _shut_down(safety: ForkSafety, code: int) -> None:
    """What the interpreter does at exit, without the 30 ms of tearing its modules down."""
    threading._shutdown()  # type: ignore[attr-defined]
    atexit._run_exitfuncs()
    if threading.active_count() > 1:
        # A daemon thread may hold a lock that a finalizer waits for.
        _thread.start_new_thread(_exit_after, (_FINALIZING_SECONDS, code))
    safety.flush()
    _LIBC.fflush(None)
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
    if not hasattr(type(candidate), "__del__"):
        return False
    try:
        # A reader has nothing to save, and closing it waits for a thread that is reading.
        return not isinstance(candidate, io.IOBase) or candidate.writable()
    except Exception:
        return False


def _exit_after(seconds: float, code: int) -> None:
    time.sleep(seconds)
    os._exit(code)
