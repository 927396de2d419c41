"""What a supervisor and its children work with."""

from collections.abc import Generator
from typing import TypeVar

from scheduler_core.clock import Clock
from scheduler_core.store.models import Run

T = TypeVar("T")
# Work that the supervisor's loop advances in turns. It yields when it has to wait, and may say
# for how many seconds at most.
Steps = Generator[float | None, None, T]


class Reporter:
    """Hears what a supervisor does. This one keeps it to itself."""

    def recorded(self, run: Run) -> None:
        """A run ended, or slots were skipped or missed."""

    def said(self, text: str) -> None:
        """A hook or a condition printed this."""

    def warning(self, message: str) -> None:
        """Something went wrong around a task."""


def pause(clock: Clock, seconds: float) -> Steps[None]:
    until = clock.monotonic() + seconds
    while (left := until - clock.monotonic()) > 0:
        yield left
