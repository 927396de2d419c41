"""Python's cycle collector, which would take a third of a tick's time and find nothing."""

import atexit
import gc

_RELAXED_THRESHOLD = 300_000
_usual_thresholds: list[tuple[int, int, int]] = []


def relax() -> None:
    """Collect seldom, not never: a supervisor can live for days."""
    if not _usual_thresholds:
        _usual_thresholds.append(gc.get_threshold())
        gc.set_threshold(_RELAXED_THRESHOLD)
        # A process that is ending need not look for garbage first.
        atexit.register(gc.freeze)


def restore() -> None:
    """Before the user's code runs: a task in a forked child, or `atexit` handlers."""
    if _usual_thresholds:
        gc.set_threshold(*_usual_thresholds.pop())
        atexit.unregister(gc.freeze)
