"""Runs whose supervisor is gone or stalled: looking after the living, and settling the dead."""

import os
from collections.abc import Iterable
from contextlib import closing, suppress
from datetime import datetime
from typing import Any

from scheduler_core.engine.core import Engine
from scheduler_core.errors import StoreError
from scheduler_core.running.liveness import lease_lapsed, processes_live_here
from scheduler_core.running.processes import ProcessId
from scheduler_core.running.recorder import Ending
from scheduler_core.running.runtime import Runtime, Steps
from scheduler_core.running.spool import Spool, remove_spool
from scheduler_core.running.stopping import end_processes
from scheduler_core.running.supervisor import Supervisor
from scheduler_core.store import jobs, runs
from scheduler_core.store.database import Transaction
from scheduler_core.store.limits import LAPSE_CONFIRMED_AFTER, STALLED_AFTER
from scheduler_core.store.records import Run
from scheduler_core.timing.durations import format_duration


class Recovery:
    """Made inside a tick's first transaction. Call `follow_up` once that is committed."""

    def __init__(self, engine: Engine, tx: Transaction, *, only: int | None = None) -> None:
        self._engine = engine
        self._ended: list[Run] = []
        self._to_stop: list[tuple[Run, Ending]] = []
        for run in runs.live(tx):
            if only in (None, run.id):
                self._look_at(tx, run)

    def follow_up(self, supervisor: Supervisor) -> None:
        announce_ended(supervisor, self._ended)
        for run, ending in self._to_stop:
            supervisor.start(self._stop_orphan(supervisor, run, ending))

    def _look_at(self, tx: Transaction, run: Run) -> None:
        if is_past_start_deadline(run, tx.now):
            self._ended.append(end_run(self._engine, tx, run, never_taken(run)))
            return
        supervisor = ProcessId.local(run.supervisor)
        is_gone = supervisor is not None and not supervisor.is_alive()
        is_stalled = run.heartbeat_at is not None and tx.now - run.heartbeat_at > STALLED_AFTER
        if not (is_gone or is_stalled):
            return
        if processes_live_here(run):
            self._tend(tx, run)
        elif is_gone:
            fate = "its exit code is unknown" if run.started_at else "it never started"
            self._lose(tx, run, f"its supervisor died, and {fate}")
        elif lease_lapsed(run, tx.now):
            # After an outage a supervisor needs a moment to renew, so one sighting is not enough.
            if run.lapsed_at is None:
                runs.change(tx, {run.id: {"lapsed_at": tx.now}})
            elif tx.now - run.lapsed_at >= LAPSE_CONFIRMED_AFTER:
                self._lose(
                    tx, run, f"its supervisor on {run.host} fell silent, and its lease lapsed"
                )

    def _tend(self, tx: Transaction, run: Run) -> None:
        runs.renew(tx, [run.id])
        collect_output(self._engine, tx, run)
        if run.stop_requested_by:
            self._to_stop.append((run, Ending.stopped_by(run.stop_requested_by)))
        elif run.deadline and self._engine.clock.now() >= run.deadline:
            self._to_stop.append((run, Ending("timed_out", "timed out, with its supervisor gone")))

    def _lose(self, tx: Transaction, run: Run, reason: str) -> None:
        self._ended.append(end_run(self._engine, tx, run, Ending("lost", reason)))

    def _stop_orphan(self, supervisor: Supervisor, run: Run, ending: Ending) -> Steps[None]:
        if leader := ProcessId.local(run.process):
            yield from end_processes(self._engine, leader)
        # If this fails, the next tick finds the run dead.
        with suppress(StoreError):
            with self._engine.store.write() as tx:
                current = runs.get(tx, run.id)
                is_ours = current is not None and current.is_live and current.process == run.process
                ended = [end_run(self._engine, tx, current, ending)] if current and is_ours else []
            announce_ended(supervisor, ended)


def is_past_start_deadline(run: Run, now: datetime) -> bool:
    return jobs.is_untaken(run) and run.deadline is not None and now >= run.deadline


def never_taken(run: Run) -> Ending:
    where = f"queue {run.queue}" if run.queue else "its queue"
    return Ending("lost", f"no worker took it from {where} in {format_duration(jobs.START_WITHIN)}")


def end_run(runtime: Runtime, tx: Transaction, run: Run, ending: Ending) -> Run:
    """Record the end of a run that has no supervisor to do so."""
    run = collect_output(runtime, tx, run)._replace(
        finished_at=runtime.clock.now(), **ending._asdict()
    )
    runs.finish(tx, [run])
    return run


def announce_ended(supervisor: Supervisor, ended: Iterable[Run]) -> None:
    for run in ended:
        if run.spool and ProcessId.local(run.supervisor):
            remove_spool(run.spool)
        supervisor.announce(run)


def collect_output(runtime: Runtime, tx: Transaction, run: Run) -> Run:
    """Store what the run has written, if its spool is on this machine."""
    changes: dict[str, Any] = {}
    if run.spool and os.access(run.spool, os.R_OK | os.W_OK):
        with closing(Spool(run.spool, runtime.settings)) as spool:
            changes = spool.collect(tx, run)
            spool.free_middle()
    runs.change(tx, {run.id: changes})
    return run._replace(output_size=changes.get("output_size", run.output_size))
