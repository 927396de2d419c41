"""What counts as a change of state. Seeing the same run twice changes nothing."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import partial

from scheduler_core.alerts import messages
from scheduler_core.alerts.destinations import urls_for
from scheduler_core.alerts.incidents import Incidents
from scheduler_core.engine import Engine
from scheduler_core.store import history, hosts, incidents, runs
from scheduler_core.store.database import Transaction
from scheduler_core.store.incidents import Incident
from scheduler_core.store.intervals import HOST_RETIRED_AFTER
from scheduler_core.store.models import FAILURES, Run

# Misses this close together are one piece of news, as under a cron that comes every 15 minutes.
_ONE_SPELL_OF_MISSES = timedelta(minutes=30)
# More than this missed together is an outage, and its tasks are not each told to have recovered.
_MISSES_FOLLOWED = 5

_SLOW_AT_LEAST = timedelta(minutes=5)
_FEWEST_SAMPLES, _MOST_SAMPLES = 3, 20


def affects_incident(run: Run) -> bool:
    """Whether a row that has ended may open or close an incident."""
    return run.succeeded or run.status in FAILURES or run.cause in ("condition", "condition_error")


def review_ended(engine: Engine, tx: Transaction, ended: Sequence[Run]) -> None:
    ledger = Incidents(engine, tx, {run.name for run in ended})
    for run in ended:
        _take_in(engine, ledger, run)
    ledger.save()


def review_misses(engine: Engine, tx: Transaction, misses: Sequence[Run]) -> None:
    """Call in the transaction that records them: a later success hides them from any sweep."""
    misses = [run for run in misses if urls_for(engine, engine.tasks.get(run.name))]
    names = {run.name for run in misses}
    ledger = Incidents(engine, tx, names)
    latest = history.latest_rows(tx, names if len(names) <= _MISSES_FOLLOWED else ())
    newest_ids = {rows.newest.id for rows in latest.values() if rows.newest}
    for run in misses:
        known = ledger.find(run.name, "missed", "")
        goes_on = known is not None and (
            known.is_open
            or known.run_id == run.id
            or run.due_at - known.due_at <= _ONE_SPELL_OF_MISSES
        )
        if known and goes_on:
            ledger.put(known._replace(run_id=run.id, due_at=max(known.due_at, run.due_at)))
            continue
        # A task that has been going again since has nothing to recover from.
        awaits_recovery = run.id in newest_ids
        ledger.put(Incident(run.name, "missed", "", awaits_recovery, run.id, run.due_at, tx.now))
        ledger.tell(run.name, messages.miss(run, engine.settings.zone))
    ledger.save()


def sweep(engine: Engine, tx: Transaction) -> None:
    """A tick's look at what no run's end brings up, and at ends that nobody announced."""
    troubled = incidents.tasks_with_open(tx)
    names = troubled | set(history.outcomes(tx, (*FAILURES, "condition_error")))
    live = runs.live(tx)
    invalid = [task for task in engine.tasks.invalid if urls_for(engine, task)]
    ledger = Incidents(engine, tx, {*names, *(r.name for r in live), *(t.name for t in invalid)})
    for run in history.outcomes_of(tx, names).values():
        if engine.tasks.get(run.name):
            _take_in(engine, ledger, run)
    here = engine.settings.host
    for task in invalid:
        known = ledger.find(task.name, "invalid", here)
        if not (known and known.is_open):
            incident = Incident(task.name, "invalid", here, True, None, tx.now, tx.now)
            ledger.open(incident, partial(messages.invalid, task, here))
    for run in live:
        _look_at_duration(engine, tx, ledger, run)
    if troubled:
        _close_what_is_over(engine, tx, ledger, troubled, {run.id for run in live})
    ledger.save()


def _take_in(engine: Engine, ledger: Incidents, run: Run) -> None:
    task, zone = engine.tasks.get(run.name), engine.settings.zone
    ended_at = _end_of(run)
    if run.succeeded or run.cause == "condition":
        over = [each for each in ledger.open_of(run.name) if _resolves(run, each)]
        ledger.close(run.name, over, ended_at, run)
        return
    if not (affects_incident(run) and urls_for(engine, task)):
        return
    kind: str = run.status
    scope, alert = run.scope, partial(messages.failure, task, run, zone)
    if run.cause == "condition_error":
        # A condition may fail on one host and hold on the next.
        kind, scope, alert = run.cause, run.host or "", partial(messages.condition_error, run, zone)
    known = ledger.find(run.name, kind, scope)
    if known is None or (known.run_id != run.id and known.changed_at < ended_at):
        ledger.open(Incident(run.name, kind, scope, True, run.id, run.due_at, ended_at), alert)


def _resolves(run: Run, incident: Incident) -> bool:
    if incident.kind == "condition_error":
        # A test-run asks no condition.
        return bool(run.slot) and run.host == incident.scope and run.due_at > incident.due_at
    if not run.succeeded or incident.kind == "invalid":
        return False
    if incident.kind == "slow":
        return run.id == incident.run_id
    # A run that was given up for lost may succeed after all.
    is_later = run.due_at >= incident.due_at and _end_of(run) >= incident.changed_at
    return is_later and incident.scope in ("", run.scope)


def _end_of(run: Run) -> datetime:
    return run.finished_at or run.due_at


def _look_at_duration(engine: Engine, tx: Transaction, ledger: Incidents, run: Run) -> None:
    elapsed = tx.now - (run.started_at or tx.now)
    if elapsed < _SLOW_AT_LEAST or not urls_for(engine, engine.tasks.get(run.name)):
        return
    known = ledger.find(run.name, "slow", run.scope)
    if known and known.is_open:
        return
    samples = history.recent_durations(tx, run.task_id, _MOST_SAMPLES)
    if len(samples) < _FEWEST_SAMPLES:
        return
    usual = sorted(samples)[len(samples) // 2]
    if elapsed > max(usual + _SLOW_AT_LEAST, 3 * usual, 1.5 * max(samples)):
        incident = Incident(run.name, "slow", run.scope, True, run.id, run.due_at, tx.now)
        ledger.open(incident, partial(messages.slow, run, elapsed, usual, engine.settings.zone))


def _close_what_is_over(
    engine: Engine, tx: Transaction, ledger: Incidents, names: set[str], live: set[int]
) -> None:
    tasks, here = engine.tasks, engine.settings.host
    since = tx.now - HOST_RETIRED_AFTER
    in_service = {"", *(host.name for host in hosts.latest_first(tx) if host.last_tick_at > since)}
    for name in names:
        task = tasks.get(name)
        # While a `define` function fails, a task's absence means nothing.
        is_valid = not task.error if task else tasks.complete
        over = []
        for incident in ledger.open_of(name):
            if incident.kind == "slow":
                if incident.run_id not in live:
                    # It did not succeed, and how it ended is news of its own.
                    ledger.put(incident._replace(is_open=False, changed_at=tx.now))
            elif incident.scope not in in_service or (
                incident.kind == "invalid" and incident.scope == here and is_valid
            ):
                over.append(incident)
        ledger.close(name, over, tx.now)
