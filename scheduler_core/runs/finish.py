"""The one way to end a run: its outcome, its lock, and the alerts and hooks that are owed."""

import os
from collections.abc import Sequence
from contextlib import closing
from typing import TYPE_CHECKING

from scheduler_core.engine import Engine
from scheduler_core.reasons import Outcome
from scheduler_core.runner.hooks import hooks_for
from scheduler_core.runner.spool import Spool
from scheduler_core.runner.steps import Reporter
from scheduler_core.runner.supervisor import SendJobs, Supervisor
from scheduler_core.store import backfills, jobs, one_offs, owed_hooks, transitions
from scheduler_core.store.models import NOT_STARTED, Ending, Run
from scheduler_core.store.transaction import Transaction
from scheduler_core.system.processes import this_process

if TYPE_CHECKING:
    from scheduler_core.alerts.delivery import Alerter


class Finisher:
    """Make it outside a transaction, as it may have to call the app's `define` functions."""

    def __init__(self, engine: Engine, *, calls_hooks: bool) -> None:
        self._engine = engine
        # Otherwise this process has no supervisor, and the next tick calls them.
        self._calls_hooks = calls_hooks
        # If not, their code is not even imported.
        self.has_alerts = any(task.notify for task in engine.tasks) or bool(engine.settings.notify)

    def finish(self, tx: Transaction, endings: Sequence[Ending]) -> list[Run]:
        ended = transitions.finish(tx, endings)
        jobs.dismiss_made_up(tx, ended)
        self.note_owed(tx, ended)
        return ended

    def end(self, tx: Transaction, run: Run, outcome: Outcome) -> Run:
        """End a run whose own supervisor will not."""
        run = collect_output(self._engine, tx, run)
        return self.finish(tx, [Ending(run, outcome, self._engine.clock.now())])[0]

    def note_owed(self, tx: Transaction, ended: Sequence[Run]) -> None:
        """Also for a slot that was skipped when it was claimed, and so was never live."""
        engine = self._engine
        if deferred := [run for run in ended if run.is_deferred]:
            one_offs.follow_runs(tx, deferred)
            backfills.follow_runs(tx, deferred)
        if ended and self.has_alerts:
            from scheduler_core.alerts.rules import check_ended_runs

            # Another release may have renamed a task while its run worked.
            named = [run._replace(name=engine.tasks.current_name(run.name)) for run in ended]
            check_ended_runs(engine, tx, named)
        owing = [run.id for run in ended if self._may_have_hooks(run)]
        owed_hooks.add(tx, owing, this_process() if self._calls_hooks else "")

    def _may_have_hooks(self, run: Run) -> bool:
        task = self._engine.tasks.get(run.name)
        # Another host, or the next release, may have the task and its hooks.
        is_unknown = (task is None or task.error) and run.status not in NOT_STARTED
        return bool(is_unknown or hooks_for(self._engine.app, task, run))


def new_supervisor(engine: Engine, reporter: Reporter, send_jobs: SendJobs | None) -> Supervisor:
    """One that alerts about the runs that it ends."""
    return supervisor_and_alerter(engine, reporter, send_jobs)[0]


def supervisor_and_alerter(
    engine: Engine, reporter: Reporter, send_jobs: SendJobs | None
) -> "tuple[Supervisor, Alerter | None]":
    # First, as the supervisor must see what `define` functions leave open.
    finisher = Finisher(engine, calls_hooks=True)
    supervisor = Supervisor(engine, reporter, finisher, send_jobs)
    if not finisher.has_alerts:
        return supervisor, None
    from scheduler_core.alerts.delivery import Alerter

    alerter = Alerter(supervisor)
    supervisor.end_listeners.append(alerter.note_ended)
    return supervisor, alerter


def collect_output(engine: Engine, tx: Transaction, run: Run) -> Run:
    """Store what the run has written, if its spool is on this machine."""
    if not (run.spool and os.access(run.spool, os.R_OK | os.W_OK)):
        return run
    with closing(Spool(run.spool, engine.settings)) as spool:
        spool.read_progress()
        run = spool.collect(tx, run)
        spool.free_dropped_output()
    return run
