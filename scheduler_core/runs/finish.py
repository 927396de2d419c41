"""A run's end: recording it when no supervisor will, and having it alerted."""

import os
from collections.abc import Iterable
from contextlib import closing
from typing import TYPE_CHECKING, Any

from scheduler_core.engine import Engine
from scheduler_core.reasons import Outcome
from scheduler_core.runner.spool import Spool, remove_spool
from scheduler_core.runner.steps import Reporter
from scheduler_core.runner.supervisor import Supervisor
from scheduler_core.store import runs
from scheduler_core.store.models import Run
from scheduler_core.store.transaction import Transaction
from scheduler_core.system.processes import ProcessId

if TYPE_CHECKING:
    from scheduler_core.alerts.delivery import Alerter


def new_supervisor(engine: Engine, reporter: Reporter) -> Supervisor:
    """One that alerts about the runs that it ends."""
    supervisor = Supervisor(engine, reporter)
    attach_alerts(supervisor)
    return supervisor


def attach_alerts(supervisor: Supervisor) -> "Alerter | None":
    """None if alerts have no destination. Their code is then not even imported."""
    engine = supervisor.engine
    if not (engine.settings.notify or any(task.notify for task in engine.tasks)):
        return None
    from scheduler_core.alerts.delivery import Alerter

    alerter = Alerter(supervisor)
    supervisor.end_listeners.append(alerter.note_ended)
    return alerter


def end_run(engine: Engine, tx: Transaction, run: Run, outcome: Outcome) -> Run:
    """Record the end of a run that has no supervisor to do so."""
    changes = {"finished_at": engine.clock.now(), **outcome._asdict()}
    runs.change(tx, {run.id: changes})
    run = collect_output(engine, tx, run)._replace(**changes)
    runs.close(tx, [run])
    return run


def announce_ended(supervisor: Supervisor, ended: Iterable[Run]) -> None:
    for run in ended:
        if run.spool and ProcessId.local(run.supervisor):
            remove_spool(run.spool)
        supervisor.announce(run)


def collect_output(engine: Engine, tx: Transaction, run: Run) -> Run:
    """Store what the run has written, if its spool is on this machine."""
    changes: dict[str, Any] = {}
    if run.spool and os.access(run.spool, os.R_OK | os.W_OK):
        with closing(Spool(run.spool, engine.settings)) as spool:
            changes = spool.collect(tx, run)
            spool.free_dropped_output()
    runs.change(tx, {run.id: changes})
    return run._replace(output_size=changes.get("output_size", run.output_size))
