"""The test alert. It does not wait in the database, so its sender sees the result at once."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

from scheduler_core.alerts import undelivered
from scheduler_core.alerts.destinations import Destination, all_destinations, key_of, urls_for
from scheduler_core.alerts.grouping import group_alerts
from scheduler_core.alerts.size_limits import fit_and_send
from scheduler_core.engine import Engine
from scheduler_core.errors import RefusedError, StoreError
from scheduler_core.store import activity
from scheduler_core.store.models import Actor
from scheduler_core.store.outbox import Alert

_MAX_THREADS = 16


class SendResult(NamedTuple):
    # The destination's label, which holds no secret.
    destination: str
    # This is also set if the test arrived but real alerts do not.
    error: str | None


def send_test_alert(engine: Engine, actor: Actor, name: str | None = None) -> list[SendResult]:
    """Send to every destination, or to those that get the named task's alerts."""
    task = None if name is None else engine.tasks.find(name)
    targets = [
        destination
        for destination in all_destinations(engine).values()
        if task is None or destination.url in urls_for(engine, task)
    ]
    if not targets:
        raise RefusedError("Alerts go nowhere. Set SCHEDULE_NOTIFY, or notify() on a task.")
    problems: dict[str, str] = {}
    with suppress(StoreError):
        for each in undelivered.find_problems(engine):
            if each.is_recent:
                problems.setdefault(each.destination, each.text)

    def test(target: Destination) -> str | None:
        problem = problems.get(key_of(target.url))
        text = f"{actor.name} sent this test from {engine.settings.host}."
        if problem:
            text += " Some real alerts have not reached you: run flask schedule doctor."
        alert = Alert("test", "Test alert from Tickboard", text, "/")
        if failure := fit_and_send(engine, target.url, group_alerts(engine.settings, [alert])):
            return failure.reason
        return problem and f"real alerts, although this test arrived. {problem}"

    with ThreadPoolExecutor(_MAX_THREADS) as pool:
        errors = list(pool.map(test, targets))
    # Alerts have to work without the database.
    with suppress(StoreError), engine.store.write() as tx:
        detail = f"{errors.count(None)} of {len(errors)} sent"
        activity.log(tx, actor, "test-alert", task=task.name if task else None, detail=detail)
    return [SendResult(target.label, error) for target, error in zip(targets, errors, strict=True)]
