"""Whether a run has to wait for the other runs of its task.

A slot that is on time is skipped for a lock or `max_instances`. A run on request waits its turn,
and so does a slot that has had to wait for such a run or for its upstream.
"""

from collections.abc import Container, Sequence
from functools import cached_property

from scheduler_core.definition.task import Task
from scheduler_core.reasons import Skip
from scheduler_core.store import runs, task_past
from scheduler_core.store.models import Run
from scheduler_core.store.transaction import Transaction
from scheduler_core.store.transitions import NOT_READY

_UNDER_WAY = (None, "start", "retry", "broker", "worker")


def has_waited(run: Run) -> bool:
    """A slot that waits only for a place was on time, or has been admitted already."""
    if run.is_retry or run.is_test_run or run.waits_for == "worker":
        return False
    return run.is_deferred or run.waits_for in (*NOT_READY, "condition", "overlap")


class EarlierRuns:
    """For the runs of one turn, in its order. `ended` has the ids of those that it has ended."""

    def __init__(self, tx: Transaction, waiting: Sequence[Run], ended: Container[int]) -> None:
        self._tx, self._waiting, self._ended = tx, waiting, ended
        self._admitted: set[int] = set()

    def made_up(self, run: Run) -> Skip | None:
        """If a run that somebody asked for has done this slot's work meanwhile."""
        return self._made_up.get((run.name, run.scope, run.slot)) if run.slot else None

    def admit(self, task: Task, run: Run, holder_id: int | None) -> bool:
        """Whether it may go on. If so, it is ahead of those that are asked about later."""
        ahead = self._ahead_of(run)
        # A run that works without the lock has lost it, as `without_overlapping(minutes)` means.
        is_locked = holder_id not in (None, run.id) or any(not each.started_at for each in ahead)
        is_full = (task.without_overlapping and is_locked) or len(ahead) >= task.max_instances
        # After a wait for its lane or its hours alone, the lock still skips a slot.
        takes_turns = run.is_deferred or task.depends_on or run.waits_for == "overlap"
        if (is_full and takes_turns) or any(each.is_rerun_of(run.slot) for each in ahead):
            return False
        self._admitted.add(run.id)
        return True

    def _ahead_of(self, run: Run) -> list[Run]:
        # One that was not ready gets its seniority only now.
        seniority = (self._tx.now, run.id) if run.waits_for in NOT_READY else run.seniority
        return [
            other
            for other in self._live.get((run.task_id, run.scope), ())
            if other.id != run.id and other.id not in self._ended
            if other.id in self._admitted
            or other.waits_for in _UNDER_WAY
            or (other.waits_for not in NOT_READY and other.seniority < seniority)
        ]

    @cached_property
    def _made_up(self) -> task_past.MadeUp:
        return task_past.made_up(self._tx, [run.slot for run in self._waiting if run.slot])

    @cached_property
    def _live(self) -> dict[tuple[int, str], list[Run]]:
        found: dict[tuple[int, str], list[Run]] = {}
        for run in runs.live_of_tasks(self._tx, (run.name for run in self._waiting)):
            found.setdefault((run.task_id, run.scope), []).append(run)
        return found
