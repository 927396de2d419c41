"""Stopping a run's processes: SIGTERM, then SIGKILL for those that outlast the grace period."""

import atexit
import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager

from scheduler_core.engine import Engine
from scheduler_core.runner.steps import Steps
from scheduler_core.system.processes import ProcessId

_POLL_SECONDS = 0.02


def end_processes(engine: Engine, leader: ProcessId) -> Steps[None]:
    kill_at = engine.clock.monotonic() + engine.settings.stop_grace.total_seconds()
    tree = leader.tree()
    for process in tree:
        process.send(signal.SIGTERM)
        # A stopped process would not act on it.
        process.send(signal.SIGCONT)
    while tree := {each for each in tree if each.is_alive()} or leader.tree():
        if engine.clock.monotonic() >= kill_at:
            for process in tree | leader.tree():
                process.send(signal.SIGKILL)
        yield _POLL_SECONDS


@contextmanager
def unwinding_on_sigterm() -> Iterator[None]:
    """In a child: have TERM run `finally` blocks, teardown and `atexit`, and then end the process.

    An app that handles the signal itself is left to do so.
    """
    received = False

    def unwind(number: int, _frame: object) -> None:
        nonlocal received
        received = True
        restore()
        raise SystemExit(128 + number)

    def restore() -> None:
        if signal.getsignal(signal.SIGTERM) is unwind:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)

    if signal.getsignal(signal.SIGTERM) is signal.SIG_DFL:
        signal.signal(signal.SIGTERM, unwind)
        # `multiprocessing` ends its workers with TERM, and counts on the usual effect.
        os.register_at_fork(after_in_child=restore)
    try:
        yield
    finally:
        restore()
        if received:
            atexit._run_exitfuncs()
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            signal.raise_signal(signal.SIGTERM)
