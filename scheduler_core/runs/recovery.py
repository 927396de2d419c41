"""Runs whose supervisor died or stalled.

One that has no process waits for another supervisor. One that works is looked after, and one whose
processes are gone is lost.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime

from scheduler_core.errors import StoreError
from scheduler_core.reasons import Cause, Outcome
from scheduler_core.runner.liveness import (
    is_supervised,
    lease_lapsed,
    liveness,
    processes_live_here,
)
from scheduler_core.runner.spool import remove_spool
from scheduler_core.runner.steps import Steps
from scheduler_core.runner.stopping import end_processes
from scheduler_core.runner.supervisor import Supervisor
from scheduler_core.runner.turns import Finishing
from scheduler_core.runs.finish import collect_output
from scheduler_core.store import runs, transitions
from scheduler_core.store.isolation import separately
from scheduler_core.store.models import Run
from scheduler_core.store.transaction import Transaction
from scheduler_core.system.processes import ProcessId
from scheduler_core.time_limits import (
    CLAIM_WINDOW,
    CLOCK_TOLERANCE,
    JOB_START_WITHIN,
    LAPSE_CONFIRMED_AFTER,
    STALLED_AFTER,
)
from scheduler_core.timing.durations import format_duration

_GAP_IN_TICKS = JOB_START_WITHIN / 2


class Recovery:
    """Made inside a tick's first transaction. Call `follow_up` once that is committed."""

    def __init__(
        self,
        supervisor: Supervisor,
        tx: Transaction,
        live: Sequence[Run],
        ticked: datetime | None = None,
    ) -> None:
        """`ticked` is when this host last ticked."""
        settled = tx.settled_through + CLAIM_WINDOW if tx.settled_through else tx.now
        self._follows_gap = tx.now - max(settled, ticked or settled) >= _GAP_IN_TICKS
        self._engine, self._finisher = supervisor.engine, supervisor.turns.finisher
        self._to_stop: list[tuple[Run, Outcome]] = []
        checked = separately(tx, live, lambda some: [self._check(tx, run) for run in some])
        self._ended = [run for run in checked if not run.is_live]
        self.waiting = [run for run in checked if run.waits_for]
        in_use = {run.spool for run in checked if run.is_live}
        spools = {run.id: run.spool for run in live if ProcessId.local(run.supervisor)}
        self._spools = {spools.get(run.id) for run in checked} - in_use

    def follow_up(self, supervisor: Supervisor) -> None:
        for spool in filter(None, self._spools):
            remove_spool(spool)
        supervisor.supervise(self._ended)
        for run, outcome in self._to_stop:
            supervisor.start(self._stop_orphan(supervisor, run, outcome))

    def _check(self, tx: Transaction, run: Run) -> Run:
        if run.heartbeat_at and run.heartbeat_at > tx.now + CLOCK_TOLERANCE:
            # It was renewed under a clock that was ahead, and would not lapse until then.
            runs.renew(tx, [run.id])
        if run.waits_for:
            return self._check_waiting(tx, run)
        supervisor = ProcessId.local(run.supervisor)
        is_gone = supervisor is not None and not supervisor.is_alive()
        if not (is_gone or tx.now - (run.heartbeat_at or tx.now) > STALLED_AFTER):
            return run
        if processes_live_here(run):
            self._look_after_orphan(tx, run)
        elif is_gone:
            return self._finisher.end(tx, run, Cause.supervisor_died.outcome())
        elif lease_lapsed(run, tx.now) and is_confirmed(tx, run):
            return self._finisher.end(tx, run, Cause.lease_lapsed.outcome(host=run.host))
        return run

    def _check_waiting(self, tx: Transaction, run: Run) -> Run:
        if is_past_start_deadline(run, tx.now):
            if not self._follows_gap:
                return self._finisher.end(tx, run, _never_taken(run))
            # No tick could send it again meanwhile, or this tick's clock is wrong.
            run = run._replace(deadline=tx.now + CLAIM_WINDOW)
            runs.change(tx, {run.id: {"deadline": run.deadline}})
        if not run.supervisor or is_supervised(run, tx.now):
            return run
        if who := run.stop_requested_by:
            return self._finisher.end(tx, run, Cause.stop_request.outcome(who=who))
        # This is safe even if the supervisor lives, as it starts only a run that is still its own.
        return transitions.release(tx, [(run, run.wait_when_left)])[0]

    def _look_after_orphan(self, tx: Transaction, run: Run) -> None:
        runs.renew(tx, [run.id])
        collect_output(self._engine, tx, run)
        if run.stop_requested_by:
            self._to_stop.append((run, Cause.stop_request.outcome(who=run.stop_requested_by)))
        elif self._has_timed_out(run):
            self._to_stop.append((run, Cause.orphan_timeout.outcome()))

    def _has_timed_out(self, run: Run) -> bool:
        clock = self._engine.clock
        if run.timeout_at:
            return clock.monotonic() * 1000 >= run.timeout_at
        # A run that began under schema 0001 has only its time of day.
        return run.deadline is not None and clock.now() >= run.deadline

    def _stop_orphan(self, supervisor: Supervisor, run: Run, outcome: Outcome) -> Steps[None]:
        if leader := ProcessId.local(run.process):
            yield from end_processes(self._engine, leader)
        # If this fails, the next tick finds the run dead.
        with suppress(StoreError):
            with self._engine.store.write() as tx:
                row = runs.current(tx, [run]).get(run.id)
                if not (row and row.is_live and row.process == run.process):
                    return
                row = self._finisher.end(tx, row, outcome)
            remove_spool(run.spool or "")
            supervisor.announce(row)


def end_dead_runs(finisher: Finishing, tx: Transaction, found: Iterable[Run]) -> list[Run]:
    """Record as lost those that are known to be dead, for an action that cannot wait for a tick."""
    dead = (run for run in found if run.is_live and liveness(run, tx.now) == "dead")
    return [finisher.end(tx, run, Cause.supervisor_died.outcome()) for run in dead]


def is_confirmed(tx: Transaction, run: Run) -> bool:
    """Whether a tick saw this run unattended a minute ago too. After an outage, all seem so."""
    if run.lapsed_at is None:
        runs.change(tx, {run.id: {"lapsed_at": tx.now}})
    return tx.now - (run.lapsed_at or tx.now) >= LAPSE_CONFIRMED_AFTER


def is_past_start_deadline(run: Run, now: datetime) -> bool:
    return run.is_untaken_job and run.deadline is not None and now >= run.deadline


def _never_taken(run: Run) -> Outcome:
    limit = format_duration(JOB_START_WITHIN)
    if run.waits_for == "broker" and run.reason:
        return Cause.queueing_failed.outcome(error=f"for {limit}, {run.reason}")
    where = f"queue {run.queue}" if run.queue else "its queue"
    return Cause.never_taken.outcome(queue=where, limit=limit)
