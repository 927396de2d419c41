"""A test alert, sent at once and past the outbox, so that its sender sees what happened."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

from scheduler_core.engine.core import Engine
from scheduler_core.errors import RefusedError, StoreError
from scheduler_core.running.alerts.destinations import all_destinations, urls_for
from scheduler_core.running.alerts.messages import compose, send
from scheduler_core.store import activity
from scheduler_core.store.outbox import Alert
from scheduler_core.store.records import Actor

_AT_ONCE = 16


class Delivery(NamedTuple):
    # Holds no secret.
    destination: str
    error: str | None


def send_test_alert(engine: Engine, actor: Actor, name: str | None = None) -> list[Delivery]:
    """To every destination, or to those that get the named task's alerts."""
    task = None if name is None else engine.tasks.find(name)
    targets = [
        destination
        for destination in all_destinations(engine).values()
        if task is None or destination.url in urls_for(engine, task)
    ]
    if not targets:
        raise RefusedError("Alerts go nowhere. Set SCHEDULE_NOTIFY, or notify() on a task.")
    text = f"{actor.name} sent this test from {engine.settings.host}. Alerts reach you."
    message = compose(engine.settings, [Alert("test", "Test alert from Tickboard", text, "/")])
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        errors = list(pool.map(lambda target: send(engine, target.url, message), targets))
    # Alerts have to work without the database.
    with suppress(StoreError), engine.store.write() as tx:
        detail = f"{errors.count(None)} of {len(errors)} sent"
        activity.log(tx, actor, "test-alert", task=task.name if task else None, detail=detail)
    return [Delivery(target.label, error) for target, error in zip(targets, errors, strict=True)]
