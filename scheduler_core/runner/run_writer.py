"""Keeping the store in step with the runs of one supervisor, across database outages."""

from dataclasses import dataclass, field
from typing import Any

from scheduler_core.definition.task import Task
from scheduler_core.engine import Engine
from scheduler_core.errors import StoreError
from scheduler_core.reasons import Cause, Outcome
from scheduler_core.runner.spool import Spool
from scheduler_core.runner.steps import Reporter
from scheduler_core.store import runs
from scheduler_core.store.database import Transaction
from scheduler_core.store.intervals import RENEW_EVERY
from scheduler_core.store.models import Run

# How soon output reaches the dashboard and a stop request reaches the run.
_POLL_SECONDS = 0.5
_RETRY_SECONDS = 1.0


@dataclass(eq=False)
class SupervisedRun:
    """A claimed run in this supervisor's care."""

    task: Task
    run: Run
    spool: Spool | None = None
    has_begun: bool = False
    # Set when the run is to end early, and how that is to be recorded.
    stop: Outcome | None = None
    unsaved: dict[str, Any] = field(default_factory=dict)
    # A tick recorded the same ending first, and has run the hooks.
    ended_elsewhere: bool = False


class RunWriter:
    def __init__(self, engine: Engine, reporter: Reporter) -> None:
        self._engine = engine
        self._reporter = reporter
        self.supervised_runs: dict[int, SupervisedRun] = {}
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

    def supervised(self, task: Task, run: Run) -> SupervisedRun:
        self.supervised_runs[run.id] = SupervisedRun(task, run)
        return self.supervised_runs[run.id]

    def save(self, supervised: SupervisedRun, **changes: Any) -> None:
        """`watch.unsaved` is empty again once these are committed."""
        supervised.unsaved |= changes
        self._unsaved[supervised.run.id] = supervised

    def note(self, run: Run, text: str) -> None:
        self._reporter.warning(f"{run.name}: {text}")
        self._notes.setdefault(run.id, []).append(text[:1000])

    def sync(self) -> bool:
        """At most one transaction. Returns whether it gave the runs anything to react to."""
        now = self._engine.clock.monotonic()
        polling = bool(self.supervised_runs) and now >= self._poll_at
        if now < self._retry_at or not (polling or self.has_unsaved):
            return False
        renewing = polling and now >= self._renew_at
        supervised_runs = list((self.supervised_runs if polling else self._unsaved).values())
        has_output = any(w.spool and w.spool.size > w.run.output_size for w in supervised_runs)
        writing = self.has_unsaved or renewing or has_output
        store = self._engine.store
        try:
            with store.write() if writing else store.read() as tx:
                stored = runs.by_id(
                    tx, {*(supervised.run.id for supervised in supervised_runs), *self._notes}
                )
                for supervised in supervised_runs:
                    _apply_remote_changes(supervised, stored.get(supervised.run.id))
                if writing:
                    self._write(tx, supervised_runs, stored)
                if renewing:
                    runs.renew(tx, self.supervised_runs)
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
        return self._committed(supervised_runs, stored)

    def _write(
        self, tx: Transaction, supervised_runs: list[SupervisedRun], stored: dict[int, Run]
    ) -> None:
        """Write what is unsaved, and bring `stored` up to date with it."""
        changes: dict[int, dict[str, Any]] = {}
        for supervised in supervised_runs:
            if row := stored.get(supervised.run.id):
                changes[row.id] = _changes(supervised, row)
                if supervised.spool:
                    changes[row.id] |= supervised.spool.collect(tx, row)
        for run_id, notes in self._notes.items():
            if row := stored.get(run_id):
                changes.setdefault(run_id, {})["notes"] = [*(row.notes or ()), *notes]
        runs.change(tx, changes)
        for run_id, values in changes.items():
            values.pop("output_kept", None)
            stored[run_id] = stored[run_id]._replace(**values)
        ended = [stored[w.run.id] for w in supervised_runs if _has_ended(w) and w.run.id in stored]
        runs.close(tx, ended)

    def _committed(self, supervised_runs: list[SupervisedRun], stored: dict[int, Run]) -> bool:
        has_news = self.has_unsaved or any(w.stop and not w.has_begun for w in supervised_runs)
        for supervised in supervised_runs:
            supervised.run = stored.get(supervised.run.id) or supervised.run._replace(
                **supervised.unsaved
            )
            if _has_ended(supervised):
                del self.supervised_runs[supervised.run.id]
            supervised.unsaved = {}
        self._unsaved.clear()
        self._notes.clear()
        return has_news


def _has_ended(supervised: SupervisedRun) -> bool:
    return "finished_at" in supervised.unsaved


def _apply_remote_changes(supervised: SupervisedRun, row: Run | None) -> None:
    """Take in what others did to the run: asked it to stop, or gave it up for lost."""
    if row is None:
        if supervised.run.started_at is None:
            supervised.stop = Cause.row_deleted.outcome()
    elif _has_ended(supervised):
        # Our own commit may have gone through although its answer never came.
        by_us = row.finished_at == supervised.unsaved["finished_at"]
        supervised.ended_elsewhere = row.status == supervised.unsaved["status"] and not by_us
    elif not row.is_live and (row.started_at is None or supervised.task.without_overlapping):
        supervised.stop = Outcome(row.status, row.cause, row.reason)
    elif row.stop_requested_by and not supervised.stop:
        supervised.stop = Cause.stop_request.outcome(who=row.stop_requested_by)


def _changes(supervised: SupervisedRun, row: Run) -> dict[str, Any]:
    if _has_ended(supervised):
        return dict(supervised.unsaved)
    if supervised.stop:
        return {}
    if not row.is_live:
        # It was given up for lost, but lives, and no lock of its was handed on.
        return {
            "status": "running",
            "cause": None,
            "reason": None,
            "finished_at": None,
            **supervised.unsaved,
        }
    return dict(supervised.unsaved)
