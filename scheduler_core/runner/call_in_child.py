"""Calling a hook, a condition or network code in a child, with a time limit and a result."""

import json
import math
import os
import signal
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from typing import Any, NamedTuple

from scheduler_core.engine import Engine
from scheduler_core.errors import SchedulerError
from scheduler_core.runner.app_context import app_context, take_launcher_cleanup
from scheduler_core.runner.app_logger import log_info_records
from scheduler_core.runner.execute import report_uncaught
from scheduler_core.runner.spawn import Child, ChildCall, PythonSpawner
from scheduler_core.runner.steps import Reporter, Steps
from scheduler_core.runner.stopping import end_processes, unwinding_on_sigterm
from scheduler_core.system.closing import close_now
from scheduler_core.text import message_of
from scheduler_core.timing.durations import format_duration

_RESULT_MARKER = b"\0tickboard-answer:"
_KEPT_BYTES = 1024 * 1024


class ChildResult(NamedTuple):
    result: Any = None
    error: str | None = None
    # The class of the exception, if the app's code raised one.
    error_type: str | None = None


class ChildCalls:
    def __init__(self, engine: Engine, python: PythonSpawner, reporter: Reporter) -> None:
        self._engine = engine
        self._python = python
        self._reporter = reporter
        self._free_places = engine.settings.max_concurrent

    def run(
        self, function: Callable[..., Any], *args: Any, limit: timedelta | None = None
    ) -> Steps[ChildResult]:
        """Call `function(engine, *args)` in an app context. Its result must fit in JSON."""
        limit = limit or self._engine.settings.hook_timeout
        while not self._free_places:
            yield None
        self._free_places -= 1
        self._python.expect_one()
        yield 0
        try:
            child, source = self._python.start_piped()
        except OSError as error:
            self._free_places += 1
            return ChildResult(error=f"could not start: {error}")
        try:
            child.release(ChildCall.of(self._engine, _call_and_reply, limit, function, args))
            return (yield from self._await(child, source, limit))
        finally:
            close_now(source)
            self._free_places += 1

    def _await(self, child: Child, source: int, limit: timedelta) -> Steps[ChildResult]:
        now = self._engine.clock.monotonic
        started, received, timed_out = now(), b"", False
        os.set_blocking(source, False)
        while True:
            code = child.poll()
            with suppress(BlockingIOError):
                received = (received + os.read(source, _KEPT_BYTES))[-_KEPT_BYTES:]
            if code is not None:
                break
            if timed_out := now() - started >= limit.total_seconds():
                yield from end_processes(self._engine, child.id)
            yield max(0.001, (now() - started) / 10)
        printed, found, rest = received.partition(_RESULT_MARKER)
        if printed:
            self._reporter.printed(printed.decode(errors="replace"))
        if found and b"\n" in rest:
            return ChildResult(*json.loads(rest.partition(b"\n")[0]))
        if timed_out:
            return ChildResult(error=f"gave no answer within {format_duration(limit)}")
        return ChildResult(error=f"its process ended with code {code} before it answered")


def _call_and_reply(
    engine: Engine, limit: timedelta, function: Callable[..., Any], args: tuple[Any, ...]
) -> int:
    # Should the supervisor die, nobody else would end a hook that hangs.
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.alarm(math.ceil((limit + engine.settings.stop_grace).total_seconds()) + 5)
    log_info_records(engine.app)
    with unwinding_on_sigterm():
        try:
            with app_context(engine.app, take_launcher_cleanup(engine.flask_command)):
                reply = ChildResult(function(engine, *args))
        except BaseException as error:
            raised = None if isinstance(error, SchedulerError) else type(error).__name__
            reply = ChildResult(error=describe_error(engine, error), error_type=raised)
            # Our own report is the reply. An error tracker of the app's should get it too.
            is_apps = not isinstance(error, SchedulerError | SystemExit)
            if is_apps and sys.excepthook is not sys.__excepthook__:
                report_uncaught(error)
    with open(1, "wb", closefd=False) as answer:
        answer.write(_RESULT_MARKER + json.dumps(reply).encode() + b"\n")
    return 0


def describe_error(engine: Engine, error: BaseException) -> str:
    if isinstance(error, SchedulerError):
        return engine.mask(str(error))
    frame = traceback.extract_tb(error.__traceback__)[-1]
    where = f"{os.path.basename(frame.filename)}:{frame.lineno}"
    return f"{type(error).__name__}: {engine.mask(message_of(error))[:500]} ({where})"
