"""Keeping a supervisor's runs in step with the database, in batches and across outages."""

from collections.abc import Sequence
from itertools import islice

from scheduler_core.definition.task import Task
from scheduler_core.errors import StoreError
from scheduler_core.runner.run_changes import Change, RunChanges
from scheduler_core.runner.steps import Reporter
from scheduler_core.runner.supervised_run import End, Step, SupervisedRun
from scheduler_core.runner.turns import Turns
from scheduler_core.store import owed_hooks, runs
from scheduler_core.store.isolation import separately, write_isolating
from scheduler_core.store.models import Run
from scheduler_core.store.transaction import Transaction
from scheduler_core.store.transitions import Start
from scheduler_core.system.processes import this_process
from scheduler_core.time_limits import RENEW_EVERY

# How soon output reaches the dashboard, a stop request reaches the run, and a place that another
# supervisor has freed is taken.
_POLL_SECONDS = 0.5
_RETRY_SECONDS = 1.0
# The second try leaves out the output and the details.
_MOST_REJECTIONS = 2


class RunWriter:
    def __init__(self, turns: Turns, reporter: Reporter) -> None:
        self._turns, self._engine, self._reporter = turns, turns.engine, reporter
        self.supervisor = this_process()
        # By run id, until each one's end is committed or it is left to another process.
        self.live: dict[int, SupervisedRun] = {}
        # While this is set, the runs that have not started are left to the next tick.
        self.lets_go = False
        self._unsaved: dict[int, SupervisedRun] = {}
        self._notes: list[tuple[Run, str]] = []
        # For each run whose hooks are being called, those that are done.
        self._hooks_done: dict[int, list[str]] = {}
        self._unsaved_hooks: set[int] = set()
        now = self._engine.clock.monotonic()
        self._poll_at = now + _POLL_SECONDS
        self._renew_at = now + RENEW_EVERY.total_seconds()
        self._retry_at = 0.0
        self.outage: StoreError | None = None

    @property
    def has_unsaved(self) -> bool:
        return bool(self._unsaved or self._notes or self._unsaved_hooks)

    def add(self, task: Task, run: Run) -> SupervisedRun:
        self.live[run.id] = SupervisedRun(task, run)
        return self.live[run.id]

    def save(self, supervised: SupervisedRun, step: Step | None = None) -> None:
        """`supervised.unsaved` is None again once this is committed."""
        if not supervised.is_dropped:
            supervised.unsaved = step
            self._unsaved[supervised.run.id] = supervised

    def note(self, run: Run, text: str) -> None:
        self._reporter.warning(f"{run.name}: {text}")
        self._notes.append((run, text[:1000]))

    def begin_hooks(self, run: Run, done: Sequence[str]) -> None:
        self._hooks_done[run.id] = list(done)

    def note_hook(self, run: Run, key: str) -> None:
        self._hooks_done.setdefault(run.id, []).append(key)
        self._unsaved_hooks.add(run.id)

    def end_hooks(self, run: Run) -> None:
        self._hooks_done.pop(run.id, None)
        self._unsaved_hooks.add(run.id)

    def sync(self) -> list[SupervisedRun] | None:
        """At most one transaction. Returns the runs to react to, or None if there is no news."""
        now = self._engine.clock.monotonic()
        polling = bool(self.live or self._hooks_done) and now >= self._poll_at
        if now < self._retry_at or not (polling or self.has_unsaved):
            return None
        renewing = polling and now >= self._renew_at
        batch = list(self.live.values()) if polling else self._unsaved_and_next()
        has_news = self.has_unsaved
        try:
            if has_news or renewing or not self._is_quiet(batch, now):
                changes = write_isolating(
                    self._engine.store, lambda tx: self._write(tx, batch, renewing), self._rejected
                )
            else:
                changes = []
        except StoreError as error:
            if self.outage is None:
                self._reporter.warning(f"{error} Runs go on, and are recorded when it is back.")
            self.outage = error
            self._retry_at = self._engine.clock.monotonic() + _RETRY_SECONDS
            return None
        self.outage = None
        if polling:
            self._poll_at = self._engine.clock.monotonic() + _POLL_SECONDS
        if renewing:
            self._renew_at = now + RENEW_EVERY.total_seconds()
        self._notes.clear()
        self._unsaved_hooks.clear()
        moved = [change.supervised for change in changes if self._apply(change)]
        moved += [each for each in batch if self._gives_up(each)]
        return moved if has_news or moved else None

    def _unsaved_and_next(self) -> list[SupervisedRun]:
        """With the waiting runs whose turn may come because of those that have ended."""
        batch = dict(self._unsaved)
        if ended := [each for each in batch.values() if isinstance(each.unsaved, End)]:
            waiting = (each for each in self.live.values() if each.run.waits_for == "place")
            batch |= {each.run.id: each for each in islice(waiting, len(ended))}
            for lane in {each.task.lane for each in ended} - {None}:
                waiting = (each for each in self.live.values() if each.run.waits_for == "lane")
                in_lane = (each for each in waiting if each.task.lane == lane)
                batch |= {each.run.id: each for each in islice(in_lane, 1)}
        return list(batch.values())

    def _is_quiet(self, batch: list[SupervisedRun], now: float) -> bool:
        """Whether there is nothing to write, as for most of a long run."""
        for each in batch:
            if each.is_waiting and (now >= each.retry_at or each.stop or self.lets_go):
                return False
            if each.spool and each.spool.has_news(each.run):
                return False
        with self._engine.store.read() as tx:
            stored = runs.current(tx, [each.run for each in batch])
        return all(stored.get(each.run.id, each.run) == each.run for each in batch)

    def _write(self, tx: Transaction, batch: list[SupervisedRun], renewing: bool) -> list[Change]:
        def write_runs(some: Sequence[SupervisedRun]) -> list[Change]:
            stored = runs.current(tx, [each.run for each in some])
            # A run that works must learn of its end, whoever has recorded that.
            ours = {
                key: row
                for key, row in stored.items()
                if row.supervisor == self.supervisor or (self.live[key].working and not row.is_live)
            }
            for each in some:
                if row := ours.get(each.run.id):
                    each.follow(row)
            if renewing:
                runs.renew(tx, ours)
            planned = RunChanges(tx, self._turns, lets_go=self.lets_go)
            changes = planned.write([(each, ours.get(each.run.id)) for each in some])
            return [each._replace(is_gone=each.supervised.run.id not in stored) for each in changes]

        separately(tx, self._notes, lambda notes: _write_notes(tx, notes))
        for run_id in self._unsaved_hooks:
            if run_id in self._hooks_done:
                owed_hooks.note_done(tx, run_id, self.supervisor, self._hooks_done[run_id])
            else:
                owed_hooks.remove(tx, run_id, self.supervisor)
        if renewing and self._hooks_done:
            owed_hooks.renew(tx, self.supervisor)
        return separately(tx, batch, write_runs)

    def _apply(self, change: Change) -> bool:
        """After the commit. Returns whether the supervisor has to react."""
        each, row, step = change.supervised, change.row, change.supervised.unsaved
        each.unsaved, each.rejections, each.ended_here = None, 0, change.ended_here
        self._unsaved.pop(each.run.id, None)
        if isinstance(step, End):
            each.working = None
            if step.attempts:
                delay = each.task.retry_delay.total_seconds()
                each.retry_at = self._engine.clock.monotonic() + delay
            if change.is_gone:
                self._reporter.warning(f"{each.run.name}: its record is gone from the database.")
                each.run = each.run._replace(finished_at=step.at, **step.outcome._asdict())
                each.ended_here = True
        if row:
            each.run = row
            if isinstance(step, Start) and row.status == "running" and not row.waits_for:
                each.working = step
        stays = row and row.is_live and row.supervisor and not row.is_untaken_job
        if not (stays or each.working):
            self._drop(each)
        return each.is_dropped or (each.is_waiting and each.run.waits_for in ("start", "condition"))

    def _rejected(self, item: SupervisedRun | tuple[Run, str], cause: str) -> None:
        if isinstance(item, SupervisedRun):
            item.rejections, item.rejection = item.rejections + 1, cause

    def _gives_up(self, each: SupervisedRun) -> bool:
        """A later tick finds the run without a supervisor."""
        if each.rejections < _MOST_REJECTIONS or (each.working and not each.unsaved):
            return False
        self._reporter.warning(f"{each.run.name}: the run cannot be recorded: {each.rejection}")
        each.unsaved = None
        self._drop(each)
        return True

    def _drop(self, each: SupervisedRun) -> None:
        each.is_dropped = True
        self.live.pop(each.run.id, None)
        self._unsaved.pop(each.run.id, None)


def _write_notes(tx: Transaction, notes: Sequence[tuple[Run, str]]) -> list[None]:
    stored = runs.current(tx, [run for run, _ in notes])
    texts = {key: list(row.notes or ()) for key, row in stored.items()}
    for run, text in notes:
        texts.get(run.id, []).append(text)
    runs.change(tx, {key: {"notes": each} for key, each in texts.items()})
    return []
