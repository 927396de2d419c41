"""Prometheus metrics. All are read from the database, so every web worker gives the same."""

from collections.abc import Iterable, Iterator
from types import SimpleNamespace
from typing import Any

from prometheus_client import Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily, Sample
from werkzeug.wrappers import Response

from scheduler_core.alerts.undelivered import count_waiting
from scheduler_core.status.tasks import Snapshot, TaskStatus, read_snapshot, task_statuses
from scheduler_core.store.models import Run
from scheduler_core.web.context import current

# What `generate_latest` writes. The library's constant for it differs between releases.
_CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


def expose() -> Response:
    snapshot = read_snapshot(current.engine)
    statuses = task_statuses(current.engine, current.engine.tasks, snapshot)
    metrics = [
        *_of_scheduler(snapshot, count_waiting(current.engine)),
        *_of_tasks(snapshot, statuses),
        *_of_outcomes([status.outcome for status in statuses if status.outcome]),
    ]
    # Not the global registry, which is the host's.
    registry: Any = SimpleNamespace(collect=lambda: metrics)
    return Response(generate_latest(registry), content_type=_CONTENT_TYPE)


def _gauge(name: str, meaning: str, samples: Iterable[tuple[dict[str, str], float]]) -> Metric:
    """Each sample has its labels and its value."""
    family = GaugeMetricFamily(f"tickboard_{name}", meaning)
    # `add_metric` would make the labels of a task anew for each of its samples.
    family.samples = [Sample(family.name, labels, value) for labels, value in samples]
    return family


def _of_scheduler(snapshot: Snapshot, alerts_waiting: int) -> Iterator[Metric]:
    switches = {switch.kind for switch in snapshot.switches}
    for name, meaning, value in (
        ("ticking", "Whether some host has ticked lately.", snapshot.ticks.state == "ticking"),
        ("paused", "Whether the schedule is paused.", "paused" in switches),
        ("maintenance", "Whether maintenance mode is on.", "maintenance" in switches),
        ("alerts_waiting", "Alerts not yet sent.", alerts_waiting),
    ):
        yield _gauge(name, meaning, [({}, value)])
    known = snapshot.ticks.in_service
    ticks = (({"host": host.name}, host.last_tick_at.timestamp()) for host in known)
    yield _gauge("host_last_tick_timestamp_seconds", "When the host last ticked.", ticks)
    skews = (({"host": host.name}, host.skew / 1000) for host in known)
    yield _gauge("host_clock_skew_seconds", "Its clock minus the database's.", skews)


def _of_tasks(snapshot: Snapshot, statuses: list[TaskStatus]) -> Iterator[Metric]:
    labels = [{"task": status.task.name} for status in statuses]

    def each(name: str, meaning: str, values: Iterable[float | None]) -> Metric:
        pairs = zip(labels, values, strict=True)
        return _gauge(f"task_{name}", meaning, ((of, n) for of, n in pairs if n is not None))

    yield each("enabled", "Whether it is not disabled.", (s.enabled for s in statuses))
    yield each("invalid", "Whether it is invalid.", (bool(s.task.error) for s in statuses))
    failing = (s.task.name in snapshot.failing for s in statuses)
    yield each("failing", "Whether its latest outcome is bad.", failing)
    yield each("finished", "Whether its last slot has passed.", (s.is_finished for s in statuses))
    yield each("locked", "Whether its overlap lock is held.", (bool(s.locks) for s in statuses))
    for word in ("running", "queued"):
        counts = (sum(run.state == word for run in status.live) for status in statuses)
        yield each(word, f"How many of its runs are {word}.", counts)
    next_due = (s.next_due.timestamp() if s.next_due else None for s in statuses)
    yield each("next_due_timestamp_seconds", "When its next slot is.", next_due)


def _of_outcomes(outcomes: list[Run]) -> Iterator[Metric]:
    times = (
        ({"task": run.name, "outcome": run.outcome}, (run.finished_at or run.due_at).timestamp())
        for run in outcomes
    )
    meaning = "When its latest outcome came about."
    yield _gauge("task_last_outcome_timestamp_seconds", meaning, times)
    ran = [run for run in outcomes if run.duration is not None]
    for name, meaning, lengths in (
        ("duration", "How long that run took.", [run.duration for run in ran]),
        ("lag", "How late that run started.", [run.lag for run in ran]),
    ):
        pairs = zip(ran, lengths, strict=True)
        samples = (
            ({"task": r.name}, took.total_seconds()) for r, took in pairs if took is not None
        )
        yield _gauge(f"task_last_{name}_seconds", meaning, samples)
