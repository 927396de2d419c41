"""Incidents: the problems of tasks that have been alerted.

An incident is open from the first failure to the recovery. All hosts share the incidents, so each
change is alerted once.
"""

from collections.abc import Callable, Iterable
from datetime import datetime

from scheduler_core.alerts import messages
from scheduler_core.alerts.destinations import key_of, urls_for
from scheduler_core.engine import Engine
from scheduler_core.store import incidents, outbox
from scheduler_core.store.incidents import Incident
from scheduler_core.store.models import Run
from scheduler_core.store.outbox import Alert
from scheduler_core.store.transaction import Transaction
from scheduler_core.time_limits import CLOCK_CORRECTION, CLOCK_TOLERANCE


class Incidents:
    """The incidents of some tasks, in one writing transaction. Call `save` at the end."""

    def __init__(self, engine: Engine, tx: Transaction, names: Iterable[str]) -> None:
        self._engine = engine
        self._tx = tx
        self._by_task: dict[str, dict[tuple[str, str], Incident]] = {name: {} for name in names}
        self._changed: dict[tuple[str, str, str], Incident] = {}
        for incident in incidents.of_tasks(tx, self._by_task):
            # A clock that ran ahead must not silence alerts until that time comes.
            if max(incident.due_at, incident.changed_at) - tx.now > CLOCK_TOLERANCE:
                past = tx.now - CLOCK_CORRECTION
                incident = incident._replace(due_at=past, changed_at=past)
                self._changed[incident[:3]] = incident
            self._by_task[incident.task][incident.kind, incident.scope] = incident
        self._alerts: list[tuple[str, Alert]] = []

    def find(self, name: str, kind: str, scope: str) -> Incident | None:
        return self._by_task[name].get((kind, scope))

    def open_for(self, name: str) -> list[Incident]:
        return [incident for incident in self._by_task[name].values() if incident.is_open]

    def open(self, incident: Incident, alert: Callable[[], Alert]) -> None:
        """Alert, unless the task already has an open incident of this kind on some host."""
        if all(other.kind != incident.kind for other in self.open_for(incident.task)):
            self.add_alert(incident.task, alert())
        self.put(incident)

    def close(self, name: str, ended: list[Incident], at: datetime, by: Run | None = None) -> None:
        """Alert that the task has recovered, if these were its last open incidents."""
        for incident in ended:
            self.put(incident._replace(is_open=False, changed_at=at))
        if ended and not self.open_for(name):
            kinds = {incident.kind for incident in ended}
            self.add_alert(name, messages.recovery(name, kinds, by, self._engine.settings.zone))

    def put(self, incident: Incident) -> None:
        """Add or replace an incident, with no alert."""
        name, kind, scope = key = incident[:3]
        known = self.find(name, kind, scope)
        incident = incident._replace(id=known.id if known else None)
        if incident != known:
            self._by_task[name][kind, scope] = self._changed[key] = incident

    def add_alert(self, name: str, alert: Alert) -> None:
        urls = urls_for(self._engine, self._engine.tasks.get(name))
        self._alerts += [(key_of(url), alert) for url in urls]

    def save(self) -> None:
        incidents.save(self._tx, self._changed.values())
        outbox.add(self._tx, self._alerts)
