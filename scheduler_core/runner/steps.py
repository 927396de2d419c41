"""How a supervisor does many things at once in one thread, and reports on them.

A process with threads cannot be forked safely, and an event loop that is running would break a
forked task's own `asyncio.run()`. So each piece of work is a generator, and the supervisor's loop
advances them in turn.
"""

from collections.abc import Generator
from typing import TypeVar

from scheduler_core.clock import Clock
from scheduler_core.store.models import Run

T = TypeVar("T")
# It yields whenever it has to wait. A number is the most seconds that the loop may then sleep.
Steps = Generator[float | None, None, T]


def pause(clock: Clock, seconds: float) -> Steps[None]:
    until = clock.monotonic() + seconds
    while (left := until - clock.monotonic()) > 0:
        yield left


class Reporter:
    """Receives what a supervisor has to report. This one drops it, and the CLI's prints it."""

    def recorded(self, run: Run) -> None:
        """A run ended, or slots were skipped or missed."""

    def printed(self, text: str) -> None:
        """A hook or a condition printed this."""

    def warning(self, message: str) -> None:
        """Something went wrong around a task."""
