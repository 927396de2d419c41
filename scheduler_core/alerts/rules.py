"""When an alert is sent: what opens an incident, and what closes it.

Checking the same run twice changes nothing.
"""

from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from functools import partial

from scheduler_core.alerts import messages
from scheduler_core.alerts.destinations import urls_for
from scheduler_core.alerts.incidents import Incidents
from scheduler_core.engine import Engine
from scheduler_core.store import history, hosts, runs
from scheduler_core.store.incidents import Incident, tasks_with_open_incidents
from scheduler_core.store.models import FAILURES, Run
from scheduler_core.store.outbox import Alert
from scheduler_core.store.transaction import Transaction
from scheduler_core.store.transitions import NOT_READY
from scheduler_core.time_limits import WAITING_TOO_LONG

# Misses this close together share one alert, as when cron ticks only every 15 minutes.
_MISSES_GROUPED_WITHIN = timedelta(minutes=30)
# If more tasks than this are missed together, it is an outage, and no recovery alerts follow.
_MAX_MISSES_WITH_RECOVERY = 5

_SLOW_AT_LEAST = timedelta(minutes=5)
_MIN_SAMPLES, _MAX_SAMPLES = 3, 20
# For a task with too few successes to say what is usual, unless its lock skips a slot sooner.
_SLOW_WITHOUT_SAMPLES = timedelta(hours=6)
# Of the skips and stops, these are the ones that nobody chose, and one that ends an incident.
_TELLING_CAUSES = (
    "shutdown",
    "max_instances",
    "condition_error",
    "condition",
    "dependency",
    "removed",
)


def affects_incident(run: Run) -> bool:
    """Whether a row that has ended may open or close an incident."""
    return run.status in ("succeeded", "missed", *FAILURES) or run.cause in _TELLING_CAUSES


def check_ended_runs(engine: Engine, tx: Transaction, ended: Sequence[Run]) -> None:
    """Call this in the transaction that records their ends."""
    ended = [run for run in ended if affects_incident(run)]
    incidents = Incidents(engine, tx, {run.name for run in ended})
    for run in ended:
        _check_run(engine, incidents, run)
    incidents.save()
    check_misses(engine, tx, [run for run in ended if run.status == "missed"])


def check_misses(engine: Engine, tx: Transaction, misses: Sequence[Run]) -> None:
    """Call this in the transaction that records them, since a later success would hide them."""
    misses = [run for run in misses if urls_for(engine, engine.tasks.get(run.name))]
    names = {run.name for run in misses}
    incidents = Incidents(engine, tx, names)
    latest = history.latest_rows(tx, names if len(names) <= _MAX_MISSES_WITH_RECOVERY else ())
    newest_ids = {rows.newest.id for rows in latest.values() if rows.newest}
    for run in misses:
        known = incidents.find(run.name, "missed", "")
        is_same_incident = known is not None and (
            known.is_open
            or known.run_id == run.id
            or run.due_at - known.due_at <= _MISSES_GROUPED_WITHIN
        )
        if known and is_same_incident:
            incidents.put(known._replace(run_id=run.id, due_at=max(known.due_at, run.due_at)))
            continue
        # A task that has run since the miss needs no recovery alert.
        awaits_recovery = run.id in newest_ids
        incidents.put(Incident(run.name, "missed", "", awaits_recovery, run.id, run.due_at, tx.now))
        incidents.add_alert(run.name, messages.miss(run, engine.settings.zone))
    incidents.save()


def check_all_tasks(engine: Engine, tx: Transaction) -> None:
    """Find invalid tasks, slow or waiting runs, incidents that are over, and failures.

    A failure has no alert yet if the host that recorded it had no destination.
    """
    with_incidents = tasks_with_open_incidents(tx)
    names = with_incidents | set(history.outcomes(tx, (*FAILURES, "condition_error")))
    live = runs.live(tx)
    invalid = [task for task in engine.tasks.invalid if urls_for(engine, task)]
    incidents = Incidents(engine, tx, {*names, *(r.name for r in live), *(t.name for t in invalid)})
    for run in history.outcomes_of(tx, names).values():
        if engine.tasks.get(run.name):
            _check_run(engine, incidents, run)
    here = engine.settings.host
    for task in invalid:
        known = incidents.find(task.name, "invalid", here)
        if not (known and known.is_open):
            incident = Incident(task.name, "invalid", here, True, None, tx.now, tx.now)
            incidents.open(incident, partial(messages.invalid, task, here))
    for run in live:
        if run.status == "queued":
            _check_wait(engine, tx, incidents, run)
        else:
            _check_duration(engine, tx, incidents, run)
    if with_incidents:
        _close_ended_incidents(engine, tx, incidents, with_incidents, {run.id for run in live})
    incidents.save()


def _check_run(engine: Engine, incidents: Incidents, run: Run) -> None:
    task, zone = engine.tasks.get(run.name), engine.settings.zone
    ended_at = _end_of(run)
    if run.succeeded or run.cause == "condition":
        ended = [each for each in incidents.open_for(run.name) if _resolves(run, each)]
        incidents.close(run.name, ended, ended_at, run)
        return
    if run.status == "missed" or not (affects_incident(run) and urls_for(engine, task)):
        return
    if run.status == "stopped" and run.is_test_run:
        return  # by Ctrl-C
    kind = run.outcome
    scope, alert = run.scope, partial(messages.failure, task, run, zone)
    if run.cause == "removed":
        _check_removed(incidents, run, alert)
        return
    if run.cause == "condition_error":
        # A condition may fail on one host and hold on the next.
        scope, alert = run.host or "", partial(messages.condition_error, run, zone)
    known = incidents.find(run.name, kind, scope)
    if known is None or (known.run_id != run.id and known.changed_at < ended_at):
        # The failure of an old slot leaves a later slot's as the one to make up.
        due_at = max(run.last_slot, known.due_at) if known and known.is_open else run.last_slot
        incidents.open(Incident(run.name, kind, scope, True, run.id, due_at, ended_at), alert)


def _check_removed(incidents: Incidents, run: Run, alert: Callable[[], Alert]) -> None:
    """No recovery can follow, so requests that end close together share an alert, as misses do."""
    known, ended_at = incidents.find(run.name, "removed", ""), _end_of(run)
    if known is None or ended_at - known.changed_at > _MISSES_GROUPED_WITHIN:
        incidents.put(Incident(run.name, "removed", "", False, run.id, run.due_at, ended_at))
        incidents.add_alert(run.name, alert())


def _resolves(run: Run, incident: Incident) -> bool:
    if incident.kind == "condition_error":
        # A test-run does not check conditions.
        return not run.is_test_run and run.host == incident.scope and run.due_at > incident.due_at
    if not run.succeeded or incident.kind == "invalid":
        return False
    if incident.kind == "slow":
        return run.id == incident.run_id
    # A run that was recorded as lost may succeed after all, so the same slot counts.
    is_later = run.mends(incident.due_at) and _end_of(run) >= incident.changed_at
    return is_later and incident.scope in ("", run.scope)


def _end_of(run: Run) -> datetime:
    return run.finished_at or run.asked_at or run.due_at


def _check_wait(engine: Engine, tx: Transaction, incidents: Incidents, run: Run) -> None:
    waited = tx.now - (run.not_before or tx.now)
    if waited <= WAITING_TOO_LONG or run.waits_for in NOT_READY:
        return
    if run.is_deferred and run.waits_for == "overlap":
        return  # a run that takes too long has its own alert
    known = incidents.find(run.name, "waiting", run.scope)
    if urls_for(engine, engine.tasks.get(run.name)) and not (known and known.is_open):
        incident = Incident(run.name, "waiting", run.scope, True, run.id, run.last_slot, tx.now)
        incidents.open(incident, partial(messages.waiting, run, waited, engine.settings.zone))


def _check_duration(engine: Engine, tx: Transaction, incidents: Incidents, run: Run) -> None:
    elapsed = tx.now - (run.started_at or tx.now)
    if elapsed < _SLOW_AT_LEAST or not urls_for(engine, engine.tasks.get(run.name)):
        return
    known = incidents.find(run.name, "slow", run.scope)
    if known and known.is_open:
        return
    samples = history.recent_durations(tx, run.task_id, _MAX_SAMPLES)
    usual = sorted(samples)[len(samples) // 2] if samples else None
    is_slow = usual is None or elapsed > max(usual + _SLOW_AT_LEAST, 3 * usual, 1.5 * max(samples))
    if len(samples) < _MIN_SAMPLES:
        is_slow &= elapsed > _SLOW_WITHOUT_SAMPLES or _blocks_a_slot(engine, run, tx.now)
    if is_slow:
        incident = Incident(run.name, "slow", run.scope, True, run.id, run.due_at, tx.now)
        incidents.open(incident, partial(messages.slow, run, elapsed, usual, engine.settings.zone))


def _blocks_a_slot(engine: Engine, run: Run, now: datetime) -> bool:
    task = engine.tasks.get(run.name)
    if not (task and task.without_overlapping):
        return False
    following = next(task.slots_after(run.started_at or now), None)
    return following is not None and following <= now


def _close_ended_incidents(
    engine: Engine, tx: Transaction, incidents: Incidents, names: set[str], live: set[int]
) -> None:
    tasks, here = engine.tasks, engine.settings.host
    active_scopes = {"", *(h.name for h in hosts.latest_first(tx) if not h.is_retired(tx.now))}
    for name in names:
        task = tasks.get(name)
        # While a `define` function fails, a task that is absent may still exist.
        is_valid = not task.error if task else tasks.complete
        ended = []
        for incident in incidents.open_for(name):
            if incident.kind == "slow":
                if incident.run_id not in live:
                    # This is no recovery: the run did not succeed, which has its own alert.
                    incidents.put(incident._replace(is_open=False, changed_at=tx.now))
            elif incident.scope not in active_scopes or (
                incident.kind == "invalid" and incident.scope == here and is_valid
            ):
                ended.append(incident)
        incidents.close(name, ended, tx.now)
