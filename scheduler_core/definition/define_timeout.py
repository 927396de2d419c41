"""Calling `define` functions with a time limit.

A call is made in place where it can be, and a signal interrupts it. That leaves no thread, so the
process can still be forked. Elsewhere it gets a thread, which is left behind if it hangs.
"""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import copy_context
from datetime import timedelta
from traceback import clear_frames, walk_stack
from types import FrameType
from typing import Any

import click
from click.globals import push_context

DEFAULT_DEFINE_TIMEOUT = timedelta(seconds=10)
# How long a function has to react to its interruption.
_GRACE_SECONDS = 1.0
# A function that hung is not called for so many time limits; for more if that call is still stuck.
_REST, _REST_WHILE_STUCK = 6, 90

_Call = Callable[[], Any]
_Context = Callable[[], AbstractContextManager[Any]]


class DefineTimeout(BaseException):
    """Not an Exception, so that the function's own `except Exception` lets it pass."""


class DefineCalls:
    """One process's calls. A function's key is the same in every process of the app."""

    def __init__(
        self,
        limit: timedelta = DEFAULT_DEFINE_TIMEOUT,
        context: _Context = nullcontext,
        hung: Iterable[str] = (),
    ) -> None:
        self.limit = limit
        self._seconds = limit.total_seconds()
        self._context = context
        # When each function last ran out of time, and the thread that it did so in.
        self.hung: dict[str, tuple[float, threading.Thread | None]]
        self.hung = dict.fromkeys(hung, (time.monotonic(), None))
        self.begin(in_place=True)

    def begin(self, *, in_place: bool, if_stuck: Callable[[], None] | None = None) -> None:
        """Before each reading. `if_stuck` is called in a thread if the signal has had no effect."""
        self._in_place = in_place
        self._if_stuck = if_stuck
        self._hurry_at = time.monotonic() + 2 * self._seconds

    def results(self, calls: Mapping[str, _Call]) -> dict[str, Any]:
        """What each call returned or raised. They take turns, or once time is short run at once."""
        results: dict[str, Any] = {}
        threads: dict[str, _CallThread] = {}
        for key, call in calls.items():
            takes_turn = time.monotonic() < self._hurry_at
            if self._is_resting(key):
                results[key] = DefineTimeout()
            elif takes_turn and self._in_place and _is_main_thread():
                results[key] = self._call_in_place(key, call)
            else:
                threads[key] = _CallThread(self._context, call, self._seconds)
                if takes_turn:
                    threads[key].wait()
        for key, thread in threads.items():
            results[key] = thread.wait()
            if isinstance(results[key], DefineTimeout):
                self.hung[key] = time.monotonic(), thread
            elif _is_wrong_thread(results[key]) and _is_main_thread():
                # A connection that the app opened at import works only in this thread.
                results[key] = self._call_in_place(key, calls[key])
        return results

    def _is_resting(self, key: str) -> bool:
        if key in self.hung:
            since, thread = self.hung[key]
            rest = _REST_WHILE_STUCK if thread and thread.is_alive() else _REST
            if time.monotonic() - since > rest * self._seconds:
                del self.hung[key]
        return key in self.hung

    def _call_in_place(self, key: str, call: _Call) -> Any:
        def note_hung() -> None:
            self.hung[key] = time.monotonic(), None

        def give_up() -> None:
            note_hung()
            if self._if_stuck:
                # The timer would outlive an `exec`.
                signal.setitimer(signal.ITIMER_REAL, 0)
                self._if_stuck()

        try:
            with (
                _watchdog(self._seconds + _GRACE_SECONDS, give_up),
                _alarm(self._seconds, note_hung),
            ):
                result = _call_in(self._context, call)
        except (Exception, SystemExit, DefineTimeout) as error:
            # This closes the sockets that only the call still refers to.
            clear_frames(error.__traceback__)
            result = error
        # One that caught its interruption may have left tasks half defined.
        is_disguised = key in self.hung and not isinstance(result, DefineTimeout)
        return DefineTimeout() if is_disguised else result


class _CallThread(threading.Thread):
    def __init__(self, context: _Context, call: _Call, seconds: float) -> None:
        variables, command = copy_context(), click.get_current_context(silent=True)
        super().__init__(target=variables.run, args=(self._call, context, call, command))
        self.daemon = True
        self._deadline: float | None = time.monotonic() + seconds
        self._returned: list[Any] = []
        self.start()

    def _call(self, context: _Context, call: _Call, command: click.Context | None) -> None:
        try:
            if command:
                push_context(command)
            result = _call_in(context, call)
        except BaseException as error:
            result = error
        self._returned.append(result)

    def wait(self) -> Any:
        if self._deadline is not None:
            self.join(max(0, self._deadline - time.monotonic()))
            self._deadline = None
            if self.is_alive():
                self._returned.append(DefineTimeout())
                import ctypes

                # This ends a loop at once, and a blocked call when that returns.
                ctypes.pythonapi.PyThreadState_SetAsyncExc(
                    ctypes.c_ulong(self.ident or 0), ctypes.py_object(DefineTimeout)
                )
            else:
                _wait_until_gone(self)
        return self._returned[0]


def _call_in(context: _Context, call: _Call) -> Any:
    with context():
        return call()


@contextmanager
def _alarm(seconds: float, on_alarm: Callable[[], None]) -> Iterator[None]:
    def interrupt(_number: int, frame: FrameType | None) -> None:
        # Never in the code that turns the alarm off.
        if any(each.f_code is _call_in.__code__ for each, _ in walk_stack(frame)):
            on_alarm()
            raise DefineTimeout

    started = time.monotonic()
    handler = signal.signal(signal.SIGALRM, interrupt)
    # It repeats, since the function's clean-up may hang as well.
    left, interval = signal.setitimer(signal.ITIMER_REAL, seconds, _GRACE_SECONDS / 2)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, handler or signal.SIG_DFL)
        if left:
            left = max(left - (time.monotonic() - started), 0.001)
            signal.setitimer(signal.ITIMER_REAL, left, interval)


@contextmanager
def _watchdog(seconds: float, function: Callable[[], None]) -> Iterator[None]:
    """Some C libraries, such as psycopg2's, go on waiting after a signal."""
    timer = threading.Timer(seconds, function)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()
        _wait_until_gone(timer)


def _wait_until_gone(thread: threading.Thread) -> None:
    """Linux lists a thread for a moment after `join`, and a tick that saw it would not fork."""
    # Under gevent it is no thread of its own.
    for _ in range(10_000 if thread.native_id != threading.get_native_id() else 0):
        if not os.path.exists(f"/proc/self/task/{thread.native_id}"):
            break
        time.sleep(0.0001)


def _is_wrong_thread(result: object) -> bool:
    return isinstance(result, getattr(sys.modules.get("sqlite3"), "ProgrammingError", ()))


def _is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()
