"""Runs whose supervisor died or stalled: a live one is looked after, and a dead one is lost."""

from contextlib import suppress
from datetime import datetime

from scheduler_core.engine import Engine
from scheduler_core.errors import StoreError
from scheduler_core.reasons import Cause, Outcome
from scheduler_core.runner.liveness import lease_lapsed, processes_live_here
from scheduler_core.runner.steps import Steps
from scheduler_core.runner.stopping import end_processes
from scheduler_core.runner.supervisor import Supervisor
from scheduler_core.runs.finish import announce_ended, collect_output, end_run
from scheduler_core.store import runs
from scheduler_core.store.models import Run
from scheduler_core.store.transaction import Transaction
from scheduler_core.system.processes import ProcessId
from scheduler_core.time_limits import JOB_START_WITHIN, LAPSE_CONFIRMED_AFTER, STALLED_AFTER
from scheduler_core.timing.durations import format_duration


class Recovery:
    """Made inside a tick's first transaction. Call `follow_up` once that is committed."""

    def __init__(self, engine: Engine, tx: Transaction, *, only: int | None = None) -> None:
        self._engine = engine
        self._ended: list[Run] = []
        self._to_stop: list[tuple[Run, Outcome]] = []
        self.waiting_jobs: list[Run] = []
        for run in runs.live(tx):
            if only in (None, run.id):
                self._check(tx, run)

    def follow_up(self, supervisor: Supervisor) -> None:
        announce_ended(supervisor, self._ended)
        for run, outcome in self._to_stop:
            supervisor.start(self._stop_orphan(supervisor, run, outcome))

    def _check(self, tx: Transaction, run: Run) -> None:
        if is_past_start_deadline(run, tx.now):
            self._end(tx, run, never_taken(run))
            return
        if run.is_in_queue:
            self.waiting_jobs.append(run)
            return
        supervisor = ProcessId.local(run.supervisor)
        is_gone = supervisor is not None and not supervisor.is_alive()
        is_stalled = run.heartbeat_at is not None and tx.now - run.heartbeat_at > STALLED_AFTER
        if not (is_gone or is_stalled):
            return
        if processes_live_here(run):
            self._look_after_orphan(tx, run)
        elif is_gone:
            cause = Cause.supervisor_died if run.started_at else Cause.never_started
            self._end(tx, run, cause.outcome())
        elif lease_lapsed(run, tx.now):
            # After an outage a supervisor needs a moment to renew, so a second tick must agree.
            if run.lapsed_at is None:
                runs.change(tx, {run.id: {"lapsed_at": tx.now}})
            elif tx.now - run.lapsed_at >= LAPSE_CONFIRMED_AFTER:
                self._end(tx, run, Cause.lease_lapsed.outcome(host=run.host))

    def _look_after_orphan(self, tx: Transaction, run: Run) -> None:
        runs.renew(tx, [run.id])
        collect_output(self._engine, tx, run)
        if run.stop_requested_by:
            self._to_stop.append((run, Cause.stop_request.outcome(who=run.stop_requested_by)))
        elif run.deadline and self._engine.clock.now() >= run.deadline:
            self._to_stop.append((run, Cause.orphan_timeout.outcome()))

    def _end(self, tx: Transaction, run: Run, outcome: Outcome) -> None:
        self._ended.append(end_run(self._engine, tx, run, outcome))

    def _stop_orphan(self, supervisor: Supervisor, run: Run, outcome: Outcome) -> Steps[None]:
        if leader := ProcessId.local(run.process):
            yield from end_processes(self._engine, leader)
        # If this fails, the next tick finds the run dead.
        with suppress(StoreError):
            with self._engine.store.write() as tx:
                current = runs.get(tx, run.id)
                is_ours = current is not None and current.is_live and current.process == run.process
                ended = [end_run(self._engine, tx, current, outcome)] if current and is_ours else []
            announce_ended(supervisor, ended)


def is_past_start_deadline(run: Run, now: datetime) -> bool:
    return run.is_untaken_job and run.deadline is not None and now >= run.deadline


def never_taken(run: Run) -> Outcome:
    where = f"queue {run.queue}" if run.queue else "its queue"
    return Cause.never_taken.outcome(queue=where, limit=format_duration(JOB_START_WITHIN))
