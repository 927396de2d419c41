"""Keeping the store in step with the runs of one supervisor, across database outages."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from scheduler_core.definition.task import Task
from scheduler_core.errors import StoreError
from scheduler_core.running.runtime import Reporter, Runtime
from scheduler_core.running.spool import Spool
from scheduler_core.store import runs
from scheduler_core.store.database import Transaction
from scheduler_core.store.limits import RENEW_EVERY
from scheduler_core.store.records import Run, Status

# How soon output reaches the dashboard and a stop request reaches the run.
_POLL_SECONDS = 0.5
_RETRY_SECONDS = 1.0


class Ending(NamedTuple):
    status: Status
    reason: str | None = None
    exit_code: int | None = None

    @classmethod
    def stopped_by(cls, who: str) -> "Ending":
        return cls("stopped", f"stopped by {who}")


@dataclass(eq=False)
class Watch:
    """A claimed run in this supervisor's care."""

    task: Task
    run: Run
    spool: Spool | None = None
    has_begun: bool = False
    # Set when the run is to end early, and how that is to be recorded.
    stop: Ending | None = None
    unsaved: dict[str, Any] = field(default_factory=dict)
    # A tick recorded the same ending first, and has run the hooks.
    ended_elsewhere: bool = False


class Recorder:
    def __init__(self, runtime: Runtime, reporter: Reporter) -> None:
        self._runtime = runtime
        self._reporter = reporter
        self.watches: dict[int, Watch] = {}
        self._unsaved: dict[int, Watch] = {}
        self._notes: dict[int, list[str]] = {}
        now = runtime.clock.monotonic()
        self._poll_at = now + _POLL_SECONDS
        self._renew_at = now + RENEW_EVERY.total_seconds()
        self._retry_at = 0.0
        self.outage: StoreError | None = None

    @property
    def has_unsaved(self) -> bool:
        return bool(self._unsaved or self._notes)

    def watch(self, task: Task, run: Run) -> Watch:
        self.watches[run.id] = Watch(task, run)
        return self.watches[run.id]

    def save(self, watch: Watch, **changes: Any) -> None:
        """`watch.unsaved` is empty again once these are committed."""
        watch.unsaved |= changes
        self._unsaved[watch.run.id] = watch

    def note(self, run: Run, text: str) -> None:
        self._reporter.warning(f"{run.name}: {text}")
        self._notes.setdefault(run.id, []).append(text[:1000])

    def sync(self) -> bool:
        """At most one transaction. Returns whether it gave the runs anything to react to."""
        now = self._runtime.clock.monotonic()
        polling = bool(self.watches) and now >= self._poll_at
        if now < self._retry_at or not (polling or self.has_unsaved):
            return False
        renewing = polling and now >= self._renew_at
        watches = list((self.watches if polling else self._unsaved).values())
        has_output = any(w.spool and w.spool.size > w.run.output_size for w in watches)
        writing = self.has_unsaved or renewing or has_output
        store = self._runtime.store
        try:
            with store.write() if writing else store.read() as tx:
                stored = runs.by_id(tx, {*(watch.run.id for watch in watches), *self._notes})
                for watch in watches:
                    _heed(watch, stored.get(watch.run.id))
                if writing:
                    self._write(tx, watches, stored)
                if renewing:
                    runs.renew(tx, self.watches)
        except StoreError as error:
            if self.outage is None:
                self._reporter.warning(f"{error} Runs go on, and are recorded when it is back.")
            self.outage = error
            self._retry_at = self._runtime.clock.monotonic() + _RETRY_SECONDS
            return False
        self.outage = None
        if polling:
            self._poll_at = self._runtime.clock.monotonic() + _POLL_SECONDS
        if renewing:
            self._renew_at = now + RENEW_EVERY.total_seconds()
        return self._committed(watches, stored)

    def _write(self, tx: Transaction, watches: list[Watch], stored: dict[int, Run]) -> None:
        """Write what is unsaved, and bring `stored` up to date with it."""
        changes: dict[int, dict[str, Any]] = {}
        for watch in watches:
            if row := stored.get(watch.run.id):
                changes[row.id] = _changes(watch, row)
                if watch.spool:
                    changes[row.id] |= watch.spool.collect(tx, row)
        for run_id, notes in self._notes.items():
            if row := stored.get(run_id):
                changes.setdefault(run_id, {})["notes"] = [*(row.notes or ()), *notes]
        runs.change(tx, changes)
        for run_id, values in changes.items():
            values.pop("output_kept", None)
            stored[run_id] = stored[run_id]._replace(**values)
        ended = [stored[w.run.id] for w in watches if _has_ended(w) and w.run.id in stored]
        runs.close(tx, ended)

    def _committed(self, watches: list[Watch], stored: dict[int, Run]) -> bool:
        has_news = self.has_unsaved or any(w.stop and not w.has_begun for w in watches)
        for watch in watches:
            watch.run = stored.get(watch.run.id) or watch.run._replace(**watch.unsaved)
            if _has_ended(watch):
                del self.watches[watch.run.id]
            watch.unsaved = {}
        self._unsaved.clear()
        self._notes.clear()
        return has_news


def _has_ended(watch: Watch) -> bool:
    return "finished_at" in watch.unsaved


def _heed(watch: Watch, row: Run | None) -> None:
    """Take in what others did to the run: asked it to stop, or gave it up for lost."""
    if row is None:
        if watch.run.started_at is None:
            watch.stop = Ending("lost", "its record is gone from the database")
    elif _has_ended(watch):
        # Our own commit may have gone through although its answer never came.
        by_us = row.finished_at == watch.unsaved["finished_at"]
        watch.ended_elsewhere = row.status == watch.unsaved["status"] and not by_us
    elif not row.is_live and (row.started_at is None or watch.task.without_overlapping):
        watch.stop = Ending(row.status, row.reason)
    elif row.stop_requested_by and not watch.stop:
        watch.stop = Ending.stopped_by(row.stop_requested_by)


def _changes(watch: Watch, row: Run) -> dict[str, Any]:
    if _has_ended(watch):
        return dict(watch.unsaved)
    if watch.stop:
        return {}
    if not row.is_live:
        # It was given up for lost, but lives, and no lock of its was handed on.
        return {"status": "running", "reason": None, "finished_at": None, **watch.unsaved}
    return dict(watch.unsaved)
