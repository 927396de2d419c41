"""Forking the app, and making the fork begin as a fresh interpreter would.

After a fork, each page that either process writes to is copied, and in Python to touch an object
is to write to it. That is most of what a short run costs. So forks are made several in a row, and
all that they have in common is worked out once, before the first.
"""

import gc
import os
import signal
import sys
import traceback
import weakref
from collections.abc import Callable, Mapping
from typing import Any, NoReturn, Self

from scheduler_core.runner.forking import random_state, threads
from scheduler_core.runner.forking.exit import shut_down
from scheduler_core.runner.forking.safety import ForkSafety
from scheduler_core.runner.streams import console_streams, open_streams, unbuffer
from scheduler_core.system import garbage_collector
from scheduler_core.system.closing import close_now


class Forks:
    """Enter it for one or more forks. Meanwhile, open nothing but its pipes."""

    def __init__(
        self, safety: ForkSafety, signal_handlers: Mapping[int, Any], *, keeps_streams: bool
    ) -> None:
        """The app's own `sys.stdout` is kept, but not one that a test runner put there."""
        self._safety = safety
        self._keeps_streams = keeps_streams and None not in (sys.stdout, sys.stderr)
        self._signal_handlers = signal_handlers

    def __enter__(self) -> Self:
        self._safety.flush()
        self._streams = console_streams()
        # Listed now, so that what a library opens for itself after the fork stays open.
        self._foreign = self._safety.foreign_descriptors()
        # What the import made, such as a TemporaryDirectory, is the parent's to clean up.
        finalizers = list(weakref.finalize._registry)  # type: ignore[attr-defined]
        self._finalizers = [each for each in finalizers if each.atexit]
        for finalizer in self._finalizers:
            finalizer.atexit = False
        return self

    def __exit__(self, *_: object) -> None:
        for finalizer in self._finalizers:
            finalizer.atexit = True

    def pipe(self) -> tuple[int, int]:
        ends = os.pipe()
        self._foreign.update(ends)
        return ends

    def fork(self, work: Callable[[], int], *, gate: int, output: int) -> int:
        """Returns the child's pid. `work` returns its exit code."""
        if self._safety.threads:
            self._safety.threads.require_rest()
        return threads.fork() or self._run_and_exit(work, gate, output)

    def _run_and_exit(self, work: Callable[[], int], gate: int, output: int) -> NoReturn:
        """The stack above is the supervisor's."""
        code = 1
        try:
            # The collector then leaves the app's pages uncopied. What is not frozen is the task's.
            gc.freeze()
            os.setsid()
            for number, handler in self._signal_handlers.items():
                signal.signal(number, handler)
            unbuffer(self._streams)
            self._redirect_descriptors(gate, output)
            if not self._keeps_streams:
                open_streams()
            random_state.reseed()
            garbage_collector.restore()
            code = work()
            shut_down(self._safety, code)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(code)

    def _redirect_descriptors(self, gate: int, output: int) -> None:
        for source, target in ((gate, 0), (output, 1), (output, 2)):
            os.dup2(source, target)
        if not self._safety.has_background_work:
            close_now(*self._foreign)
            return
        # A thread may have connected since the import, and gevent closes descriptors late. So their
        # numbers stay taken, or a library would use or close a file of the task's in their place.
        nothing = os.open(os.devnull, os.O_RDONLY)
        for fd in self._foreign - {nothing}:
            os.dup2(nothing, fd, inheritable=False)
