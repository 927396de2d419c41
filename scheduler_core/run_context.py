"""`current_run`: what a task, a condition or a hook knows of the run that it works for."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from typing import Any, NamedTuple

Report = Callable[[float, float | None, str], None]


class RunContext(NamedTuple):
    name: str
    slot: datetime
    trigger: str
    attempt: int
    params: Mapping[str, Any]
    # The values of its hidden parameters, to mask in errors.
    secrets: tuple[str, ...] = ()


class CurrentRun:
    """A run has its process to itself, so this is the same in all of the task's threads."""

    def __init__(self) -> None:
        self._context: RunContext | None = None
        self._report: Report | None = None

    def __bool__(self) -> bool:
        return self._context is not None

    def __repr__(self) -> str:
        return f"<run of {self.name} for {self.slot}>" if self else "<no run>"

    @property
    def name(self) -> str:
        """The name of the task."""
        return self._require().name

    @property
    def slot(self) -> datetime:
        """In the task's zone. For a run without a slot, the time that it was asked for."""
        return self._require().slot

    @property
    def attempt(self) -> int:
        """It counts from 1."""
        return self._require().attempt

    @property
    def trigger(self) -> str:
        """One of schedule, catch_up, manual, backfill and one_off."""
        return self._require().trigger

    @property
    def params(self) -> Mapping[str, Any]:
        """The parameters that the request set."""
        return self._require().params

    def progress(self, done: float, total: float | None = None, text: str = "") -> None:
        """Say how far the work is. Outside a task it does nothing, as from a shell."""
        if self._report:
            self._report(done, total, text)

    def _require(self) -> RunContext:
        if self._context is None:
            raise RuntimeError("This code was not started by Tickboard. Test `if current_run:`.")
        return self._context


current_run = CurrentRun()


@contextmanager
def as_current_run(context: RunContext, report: Report | None = None) -> Iterator[None]:
    """For an app's own tests, whose process outlives the run."""
    before = current_run._context, current_run._report
    set_current_run(context, report)
    try:
        yield
    finally:
        set_current_run(*before)


def set_current_run(context: RunContext | None, report: Report | None = None) -> None:
    current_run._context, current_run._report = context, report


def secrets_of_current_run() -> tuple[str, ...]:
    return current_run._context.secrets if current_run._context else ()
