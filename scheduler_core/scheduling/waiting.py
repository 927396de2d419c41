"""The runs that earlier ticks left waiting: which of them this tick takes over."""

from collections.abc import Collection, Sequence
from datetime import timedelta

from scheduler_core.definition.task import Task
from scheduler_core.queues.send import goes_to_queue
from scheduler_core.runner.supervisor import Supervisor
from scheduler_core.runner.turns import abandoned
from scheduler_core.runs.recovery import is_confirmed
from scheduler_core.scheduling.run_or_skip import environment_skip
from scheduler_core.store import runs, transitions
from scheduler_core.store.isolation import separately
from scheduler_core.store.models import Run
from scheduler_core.store.transaction import Transaction
from scheduler_core.time_limits import CLAIM_WINDOW, UNATTENDED_FOR

# The ticks that come together do not take each other's runs.
_HEAD_START = timedelta(seconds=10)


class WaitingRuns:
    """Made inside a tick's first transaction, before it claims the slots of `due`."""

    def __init__(
        self,
        supervisor: Supervisor,
        tx: Transaction,
        waiting: Sequence[Run],
        due: Collection[str],
    ) -> None:
        self._supervisor, self._engine = supervisor, supervisor.engine
        self._due = due
        # Another host asked their conditions, which may answer otherwise here.
        self.conditional: list[Run] = []
        # For the supervisor, after the commit.
        self.changed = separately(tx, waiting, lambda some: self._take_over(tx, some))

    def _take_over(self, tx: Transaction, waiting: Sequence[Run]) -> list[Run]:
        adopted, in_queues, ended = [], [], []
        for run in waiting:
            task = self._engine.tasks.get(run.name)
            if not (task and self._can_run(task, run)):
                ended += self._give_up_if_unattended(tx, run)
            elif run.waits_for == "worker":
                in_queues.append(run)
            elif not self._is_free_to_adopt(tx, task, run):
                continue
            elif self._needs_conditions(task, run):
                self.conditional.append(run)
                ended += self._give_up_if_unattended(tx, run)
            else:
                adopted.append(run)
        # A job in its queue stays there, unless a switch or the time of day now rules it out.
        held = self._supervisor.turns.decide(tx, in_queues)
        return [*ended, *held, *adopt(self._supervisor, tx, adopted)]

    def _can_run(self, task: Task, run: Run) -> bool:
        settings = self._engine.settings
        is_excluded = task.error or environment_skip(task, settings.environment)
        return not is_excluded and run.scope in ("", settings.host)

    def _is_free_to_adopt(self, tx: Transaction, task: Task, run: Run) -> bool:
        if run.supervisor == self._supervisor.writer.supervisor:
            return True  # this tick's own, by a commit whose answer never came
        if run.supervisor:
            # The newest tick has the newest code, and the older can then end. A lane stays whole.
            is_older = tx.now - (run.asked_at or tx.now) > _HEAD_START
            is_movable = not (run.lane or run.is_retry or self._needs_conditions(task, run))
            return run.waits_for == "place" and is_older and is_movable
        if run.waits_for == "condition":
            # It asks again only to end a wait for hosts that have not come.
            is_over = tx.now - (run.not_before or tx.now) >= CLAIM_WINDOW
            return is_over or self._engine.settings.host not in (run.refused_on or ())
        if run.waits_for == "window":
            return run.name not in self._due
        return not run.is_retry or (run.not_before or tx.now) <= tx.now

    def _needs_conditions(self, task: Task, run: Run) -> bool:
        is_tied = task.may_refuse and run.host != self._engine.settings.host
        is_unasked = run.waits_for in ("dependency", "condition")
        return is_tied and not (run.is_job or run.is_test_run or is_unasked)

    def _give_up_if_unattended(self, tx: Transaction, run: Run) -> list[Run]:
        """Each tick that can run it adopts it, which renews its heartbeat."""
        task = self._engine.tasks.get(run.name)
        if run.is_deferred and (task.error if task else not self._engine.tasks.complete):
            return []  # that is alerted, and the request can wait until it is mended
        since = max(run.heartbeat_at or tx.now, run.not_before or tx.now)
        if run.is_untaken_job or tx.now - since <= UNATTENDED_FOR or not is_confirmed(tx, run):
            return []
        return [self._supervisor.turns.finisher.end(tx, run, abandoned(run))]


def adopt(supervisor: Supervisor, tx: Transaction, waiting: Sequence[Run]) -> list[Run]:
    tasks, settings = supervisor.engine.tasks, supervisor.engine.settings
    # A deploy may have made a job of it.
    jobs = {
        run.id: {"is_job": True}
        for run in waiting
        if not (run.is_job or run.is_test_run or run.waits_for == "start")
        if goes_to_queue(settings, tasks.find(run.name))
    }
    runs.change(tx, jobs)
    waiting = [run._replace(is_job=True) if run.id in jobs else run for run in waiting]
    adopted = transitions.adopt(tx, waiting, settings.host, supervisor.writer.supervisor)
    return supervisor.turns.decide(tx, adopted)


def adopt_if_still_left(supervisor: Supervisor, tx: Transaction, run: Run) -> list[Run]:
    row = runs.current(tx, [run]).get(run.id)
    return adopt(supervisor, tx, [row] if row and row.waits_for and not row.supervisor else [])
