"""A run as its supervisor knows it, with the change that is still to be written."""

from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from scheduler_core.definition.task import Task
from scheduler_core.reasons import Cause, Outcome, Skip
from scheduler_core.runner.spool import Spool
from scheduler_core.store.models import Run
from scheduler_core.store.transitions import Start


class End(NamedTuple):
    """An attempt has ended."""

    outcome: Outcome
    at: datetime
    # If another attempt is to follow, how each one so far has ended.
    attempts: list[str] | None = None


class Postpone(NamedTuple):
    """The host lacks something that the run needs to start, such as disk space."""

    reason: str


class Answer(NamedTuple):
    """What its conditions said."""

    skip: Skip | None


Step = Start | End | Postpone | Answer


@dataclass(eq=False, repr=False)
class SupervisedRun:
    task: Task
    run: Run
    spool: Spool | None = None
    output_files: tuple[str, ...] = ()
    # An attempt is under way: from its before hooks to the exit of its process.
    is_busy: bool = False
    # The attempt whose gate has been opened, until its end is written.
    working: Start | None = None
    unsaved: Step | None = None
    # Set when the run is to end early, to the outcome that it then gets.
    stop: Outcome | None = None
    # On the monotonic clock.
    retry_at: float = 0.0
    # It has ended, or is left to another process.
    is_dropped: bool = False
    # This supervisor recorded its end, and so owes its hooks.
    ended_here: bool = False
    # How often in a row the database has rejected its writes, and the last cause.
    rejections: int = 0
    rejection: str = ""

    @property
    def is_waiting(self) -> bool:
        return not (self.is_busy or self.unsaved)

    def follow(self, row: Run) -> None:
        """Follow what other processes did to its row: a stop request, or an outcome."""
        # A lost run may go on, unless another could have taken its lock.
        if not row.is_live and (row.status != "lost" or self.task.without_overlapping):
            self.stop = Outcome(row.status, row.cause, row.reason)
        elif row.stop_requested_by and not self.stop:
            self.stop = Cause.stop_request.outcome(who=row.stop_requested_by)
