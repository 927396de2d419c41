"""Writing a supervisor's runs to the database, and reading stop requests, across outages."""

from dataclasses import dataclass, field
from typing import Any

from scheduler_core.definition.task import Task
from scheduler_core.engine import Engine
from scheduler_core.errors import StoreError
from scheduler_core.reasons import Cause, Outcome
from scheduler_core.runner.spool import Spool
from scheduler_core.runner.steps import Reporter
from scheduler_core.store import runs
from scheduler_core.store.models import Run
from scheduler_core.store.transaction import Transaction
from scheduler_core.time_limits import RENEW_EVERY

# How soon output reaches the dashboard and a stop request reaches the run.
_POLL_SECONDS = 0.5
_RETRY_SECONDS = 1.0


@dataclass(eq=False)
class SupervisedRun:
    """A claimed run that this supervisor looks after."""

    task: Task
    run: Run
    spool: Spool | None = None
    has_begun: bool = False
    # Set when the run is to end early, to the outcome that it then gets.
    stop: Outcome | None = None
    unsaved: dict[str, Any] = field(default_factory=dict)
    # A tick recorded its end first, and has run the hooks.
    ended_elsewhere: bool = False

    @property
    def has_ended(self) -> bool:
        return "finished_at" in self.unsaved

    def apply_remote_changes(self, row: Run | None) -> None:
        """Follow what other processes did to its row: a stop request, or an outcome."""
        if row is None:
            if self.run.started_at is None:
                self.stop = Cause.row_deleted.outcome()
        elif self.has_ended:
            # Our own commit may have gone through although its answer never came.
            by_us = row.finished_at == self.unsaved["finished_at"]
            is_final = _is_final(row) or row.status == self.unsaved["status"]
            self.ended_elsewhere = is_final and not by_us
        elif _is_final(row) or (
            row.status == "lost" and (row.started_at is None or self.task.without_overlapping)
        ):
            self.stop = Outcome(row.status, row.cause, row.reason)
        elif row.stop_requested_by and not self.stop:
            self.stop = Cause.stop_request.outcome(who=row.stop_requested_by)

    def changes_to(self, row: Run) -> dict[str, Any]:
        if self.ended_elsewhere or (self.stop and not self.has_ended):
            return {}
        if row.is_live or self.has_ended:
            return dict(self.unsaved)
        # It was recorded as lost, but it lives, and it had no lock that another run could take.
        return {**Outcome("running")._asdict(), "finished_at": None, **self.unsaved}


class RunWriter:
    def __init__(self, engine: Engine, reporter: Reporter) -> None:
        self._engine = engine
        self._reporter = reporter
        # By run id, until each one's end is committed.
        self.live: dict[int, SupervisedRun] = {}
        self._unsaved: dict[int, SupervisedRun] = {}
        self._notes: dict[int, list[str]] = {}
        now = engine.clock.monotonic()
        self._poll_at = now + _POLL_SECONDS
        self._renew_at = now + RENEW_EVERY.total_seconds()
        self._retry_at = 0.0
        self.outage: StoreError | None = None

    @property
    def has_unsaved(self) -> bool:
        return bool(self._unsaved or self._notes)

    def add(self, task: Task, run: Run) -> SupervisedRun:
        stop = Cause.start_failed.outcome(error=task.error) if task.error else None
        self.live[run.id] = SupervisedRun(task, run, stop=stop)
        return self.live[run.id]

    def save(self, supervised: SupervisedRun, **changes: Any) -> None:
        """`supervised.unsaved` is empty again once these are committed."""
        supervised.unsaved |= changes
        self._unsaved[supervised.run.id] = supervised

    def note(self, run: Run, text: str) -> None:
        self._reporter.warning(f"{run.name}: {text}")
        self._notes.setdefault(run.id, []).append(text[:1000])

    def sync(self) -> bool:
        """At most one transaction. Returns whether it gave the runs anything to react to."""
        now = self._engine.clock.monotonic()
        polling = bool(self.live) and now >= self._poll_at
        if now < self._retry_at or not (polling or self.has_unsaved):
            return False
        renewing = polling and now >= self._renew_at
        batch = list((self.live if polling else self._unsaved).values())
        has_output = any(each.spool and each.spool.size > each.run.output_size for each in batch)
        writing = self.has_unsaved or renewing or has_output
        store = self._engine.store
        try:
            with store.write() if writing else store.read() as tx:
                stored = runs.by_id(tx, {*(each.run.id for each in batch), *self._notes})
                for each in batch:
                    each.apply_remote_changes(stored.get(each.run.id))
                if writing:
                    self._write(tx, batch, stored)
                if renewing:
                    runs.renew(tx, self.live)
        except StoreError as error:
            if self.outage is None:
                self._reporter.warning(f"{error} Runs go on, and are recorded when it is back.")
            self.outage = error
            self._retry_at = self._engine.clock.monotonic() + _RETRY_SECONDS
            return False
        self.outage = None
        if polling:
            self._poll_at = self._engine.clock.monotonic() + _POLL_SECONDS
        if renewing:
            self._renew_at = now + RENEW_EVERY.total_seconds()
        return self._committed(batch, stored)

    def _write(self, tx: Transaction, batch: list[SupervisedRun], stored: dict[int, Run]) -> None:
        """Write what is unsaved, and bring `stored` up to date with it."""
        changes: dict[int, dict[str, Any]] = {}
        for each in batch:
            if row := stored.get(each.run.id):
                changes[row.id] = each.changes_to(row)
                if each.spool:
                    changes[row.id] |= each.spool.collect(tx, row)
        for run_id, notes in self._notes.items():
            if row := stored.get(run_id):
                changes.setdefault(run_id, {})["notes"] = [*(row.notes or ()), *notes]
        runs.change(tx, changes)
        for run_id, values in changes.items():
            values.pop("output_kept", None)
            stored[run_id] = stored[run_id]._replace(**values)
        ended = [each.run.id for each in batch if each.has_ended]
        runs.close(tx, [stored[run_id] for run_id in ended if run_id in stored])

    def _committed(self, batch: list[SupervisedRun], stored: dict[int, Run]) -> bool:
        has_changes = self.has_unsaved or any(each.stop and not each.has_begun for each in batch)
        for each in batch:
            each.run = stored.get(each.run.id) or each.run._replace(**each.unsaved)
            if each.has_ended:
                del self.live[each.run.id]
            each.unsaved = {}
        self._unsaved.clear()
        self._notes.clear()
        return has_changes


def _is_final(row: Run) -> bool:
    """Only `lost` is a guess, which the run's own supervisor may correct."""
    return not row.is_live and row.status != "lost"
