"""The transitions that a supervisor's runs need, given their rows as they are stored now."""

from collections.abc import Sequence
from typing import NamedTuple

from scheduler_core.reasons import Outcome, Skip, Wait
from scheduler_core.runner.supervised_run import Answer, End, Postpone, SupervisedRun
from scheduler_core.runner.turns import Turns
from scheduler_core.store import hosts, runs, transitions
from scheduler_core.store.models import Ending, Run
from scheduler_core.store.transaction import Transaction
from scheduler_core.store.transitions import Start
from scheduler_core.time_limits import CLAIM_WINDOW


class Change(NamedTuple):
    supervised: SupervisedRun
    # None if it is no longer this supervisor's row.
    row: Run | None
    ended_here: bool = False
    # Its row has been deleted, or the database has been restored.
    is_gone: bool = False


class RunChanges:
    """One batch, in one writing transaction. It changes nothing in memory, as that may fail."""

    def __init__(self, tx: Transaction, turns: Turns, *, lets_go: bool) -> None:
        self._tx, self._turns, self._clock = tx, turns, turns.engine.clock
        self._lets_go = lets_go
        self._rows: dict[int, Run] = {}
        self._ended_here: set[int] = set()
        self._endings: list[Ending] = []
        self._released: list[tuple[Run, Wait]] = []
        self._at_gates: dict[int, Start] = {}
        self._waiting: list[Run] = []

    def write(self, batch: Sequence[tuple[SupervisedRun, Run | None]]) -> list[Change]:
        tx, turns = self._tx, self._turns
        for supervised, row in batch:
            if row:
                self._rows[row.id] = row = self._with_output(supervised, row)
                self._plan(supervised, row)
        self._keep(turns.finisher.finish(tx, self._endings))
        self._keep(transitions.release(tx, self._released))
        if self._waiting:
            self._keep(turns.decide(tx, self._waiting))
        at_gates = [(self._rows[run_id], start) for run_id, start in self._at_gates.items()]
        self._start([(row, start) for row, start in at_gates if row.waits_for == "start"])
        return [
            Change(each, self._rows.get(each.run.id), each.run.id in self._ended_here)
            for each, _ in batch
        ]

    def _plan(self, supervised: SupervisedRun, row: Run) -> None:
        step, stop = supervised.unsaved, supervised.stop
        if supervised.working and row.status == "queued":
            # The database was restored to a moment before its start.
            (row,) = self._start([(row, supervised.working)])
        if isinstance(step, End):
            self._plan_end(supervised, row, step)
        elif supervised.working:
            if row.status == "lost" and not stop:
                self._keep([transitions.revive(self._tx, row)])
        elif not row.is_live or not row.waits_for:
            pass  # our own commit went through, although its answer never came
        elif isinstance(step, Postpone):
            self._keep(transitions.release(self._tx, [(row, "tick")], step.reason))
        elif stop and (row.stop_requested_by or row.is_test_run):
            self._endings.append(Ending(row, stop, self._clock.now()))
        elif stop or (self._lets_go and not row.is_test_run):
            self._released.append((row, row.wait_when_left))
        elif isinstance(step, Answer):
            self._plan_answer(row, step.skip)
        elif step:
            self._waiting.append(row)
            self._at_gates[row.id] = step
        elif supervised.is_waiting and self._clock.monotonic() >= supervised.retry_at:
            self._waiting.append(row)

    def _plan_answer(self, row: Run, skip: Skip | None) -> None:
        tx = self._tx
        if row.waits_for != "condition":
            return  # our own commit went through, although its answer never came
        if skip is None:
            self._waiting += transitions.wait(tx, [(row, "overlap")])
            return
        # As for a slot, a condition that says no on one host leaves the run to the others.
        refused_on = sorted({*(row.refused_on or ()), self._turns.engine.settings.host})
        runs.change(tx, {row.id: {"refused_on": refused_on, "error_type": skip.error_type}})
        row = row._replace(refused_on=refused_on, error_type=skip.error_type)
        is_open = not row.scope and tx.now - (row.not_before or tx.now) < CLAIM_WINDOW
        if is_open and any(host.name not in refused_on for host in hosts.ticking(tx)):
            self._released.append((row, "condition"))
        else:
            self._endings.append(Ending(row, skip.outcome, self._clock.now()))

    def _plan_end(self, supervised: SupervisedRun, row: Run, end: End) -> None:
        outcome = end.outcome
        if supervised.rejections:
            reason = f"the database refused to store more than this: {supervised.rejection}"
            outcome = Outcome(outcome.status, reason=reason)
        if end.attempts and row.status == "lost" and not supervised.stop:
            row = transitions.revive(self._tx, row)
        if end.attempts and row.is_live and not supervised.rejections:
            delay = supervised.task.retry_delay
            self._keep([transitions.wait_to_retry(self._tx, row, end.attempts, delay)])
        elif (row.status, row.finished_at) == (outcome.status, end.at):
            self._ended_here.add(row.id)  # by a commit whose answer never came
        elif row.is_live or (row.status == "lost" and outcome.status != "lost"):
            self._endings.append(Ending(row, outcome, end.at))

    def _start(self, starting: Sequence[tuple[Run, Start]]) -> list[Run]:
        # The times are taken now, because the wait for this transaction may have been long.
        started = transitions.start(self._tx, starting, self._clock.now(), self._clock.monotonic())
        self._keep(started)
        return started

    def _with_output(self, supervised: SupervisedRun, row: Run) -> Run:
        spool = None if supervised.rejections else supervised.spool
        return spool.collect(self._tx, row) if spool else row

    def _keep(self, changed: Sequence[Run]) -> None:
        self._rows |= {row.id: row for row in changed}
        self._ended_here |= {row.id for row in changed if not row.is_live}
