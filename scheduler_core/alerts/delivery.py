"""A supervisor's part in alerts: record changes of state, and send what waits."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from functools import cached_property, partial
from typing import NamedTuple

from scheduler_core.alerts import database_outage, rules, undelivered
from scheduler_core.alerts.destinations import Destination, all_destinations
from scheduler_core.alerts.digest import Draft
from scheduler_core.alerts.refusals import Delivery
from scheduler_core.alerts.size_limits import send
from scheduler_core.errors import SchedulerError, StoreError
from scheduler_core.notify.send_failure import Failure
from scheduler_core.runner.steps import Steps
from scheduler_core.runner.supervisor import Supervisor
from scheduler_core.store import incidents, outbox
from scheduler_core.store.database import Transaction
from scheduler_core.store.models import Run
from scheduler_core.store.outbox import Alert, Backlog
from scheduler_core.text import counted

# Runs that end this close together share a message.
_GATHER_SECONDS = 2.0
_FIRST_RETRY, _LONGEST_RETRY = timedelta(seconds=25), timedelta(minutes=15)
_REMEMBER_FOR = timedelta(days=400)


class _AlertBatch(NamedTuple):
    destination: Destination
    alerts: dict[int, Alert]
    tries: int
    error: str | None


class Alerter:
    def __init__(self, supervisor: Supervisor) -> None:
        self._supervisor = supervisor
        self._engine = supervisor.engine
        self._heard: list[Run] = []
        self._wants_sweep = False
        self._wants_pruning = False
        self._has_round_coming = False

    def note_ended(self, run: Run) -> None:
        if rules.affects_incident(run):
            self._heard.append(run)
            self._call_round()

    def note_misses(self, tx: Transaction, misses: Sequence[Run]) -> None:
        """They are sent with the next sweep."""
        rules.review_misses(self._engine, tx, misses)

    def sweep(self, *, prunes: bool) -> None:
        """Once in each tick."""
        self._wants_sweep, self._wants_pruning = True, prunes
        self._call_round()

    def report_outage(self, error: SchedulerError) -> None:
        """With no database there is no outbox: the next tick tries again what fails here."""
        alert = database_outage.beginning(self._engine, error)
        for key, destination in self._destinations.items():
            if database_outage.mark(self._engine, key):
                self._supervisor.start(self._report_outage_to(key, destination, alert))

    @cached_property
    def _destinations(self) -> dict[str, Destination]:
        return all_destinations(self._engine)

    def _call_round(self) -> None:
        if not self._has_round_coming:
            self._has_round_coming = True
            self._supervisor.start(self._round())

    def _round(self) -> Steps[None]:
        supervisor, now = self._supervisor, self._engine.clock.monotonic
        until = now() + _GATHER_SECONDS
        while supervisor.writer.supervised_runs and now() < until:
            yield None
        # The runs that ended last are announced in the loop's next turn.
        yield 0
        heard, self._heard, self._has_round_coming = self._heard, [], False
        try:
            with self._engine.store.write() as tx:
                rules.review_ended(self._engine, tx, heard)
                if self._wants_sweep:
                    self._sweep(tx)
                batches = self._lease(tx)
        except StoreError:
            # The sweep of a later tick finds these outcomes.
            return
        for batch in batches:
            supervisor.start(self._deliver(batch))

    def _sweep(self, tx: Transaction) -> None:
        self._wants_sweep = False
        told = [key for key in self._destinations if database_outage.unmark(self._engine, key)]
        outbox.add(tx, [(key, database_outage.ending(self._engine)) for key in told])
        rules.sweep(self._engine, tx)
        if self._wants_pruning:
            undelivered.expire(self._engine, tx, set(self._destinations))
            incidents.forget(tx, tx.now - _REMEMBER_FOR)

    def _lease(self, tx: Transaction) -> list[_AlertBatch]:
        batches = []
        for backlog in self._due(tx):
            alerts = outbox.waiting(tx, backlog.destination)
            outbox.change(tx, alerts, not_before=self._end_of_lease(tx))
            destination = self._destinations[backlog.destination]
            batches.append(_AlertBatch(destination, alerts, backlog.tries, backlog.error))
        return batches

    def _due(self, tx: Transaction) -> list[Backlog]:
        known = (each for each in outbox.backlogs(tx) if each.destination in self._destinations)
        return [backlog for backlog in known if backlog.not_before <= tx.now]

    def _end_of_lease(self, tx: Transaction) -> datetime:
        # An errand may have to wait for a free place before its own time limit begins.
        return tx.now + 2 * self._engine.settings.hook_timeout + timedelta(minutes=1)

    def _deliver(self, batch: _AlertBatch) -> Steps[None]:
        sends = 0

        def send_leased(draft: Draft) -> Steps[Failure | None]:
            nonlocal sends
            if sends:
                # A lease lasts for one send.
                with suppress(StoreError), self._engine.store.write() as tx:
                    outbox.change(tx, delivery.unsettled, not_before=self._end_of_lease(tx))
            sends += 1
            return (yield from self._send(batch.destination, draft))

        delivery = Delivery(self._engine.settings, batch.alerts, send_leased)
        error = yield from delivery.run(batch.tries, batch.error)
        self._warn(batch.destination, delivery, error)
        # If this fails, the lease runs out and the message comes twice: better than never.
        with suppress(StoreError), self._engine.store.write() as tx:
            outbox.remove(tx, delivery.sent)
            for ids, cause in delivery.given_up:
                outbox.give_up(tx, ids, cause)
            if error:
                wait = min(_FIRST_RETRY * 2 ** min(batch.tries, 10), _LONGEST_RETRY)
                retry = {"tries": batch.tries + 1, "not_before": tx.now + wait, "error": error}
                outbox.change(tx, delivery.unsettled, **retry)
            elif self._due(tx):
                # What was added under our lease has nobody else to send it before the next tick.
                self._call_round()

    def _report_outage_to(self, key: str, destination: Destination, alert: Alert) -> Steps[None]:
        delivery = Delivery(self._engine.settings, {0: alert}, partial(self._send, destination))
        error = yield from delivery.run()
        self._warn(destination, delivery, error)
        if error:
            database_outage.unmark(self._engine, key)

    def _send(self, destination: Destination, draft: Draft) -> Steps[Failure | None]:
        reply = yield from self._supervisor.child_calls.run(send, destination.url, draft)
        if reply.error:
            return Failure(reply.error)
        return Failure(*reply.result) if reply.result else None

    def _warn(self, destination: Destination, delivery: Delivery, error: str | None) -> None:
        warn = self._supervisor.reporter.warning
        for ids, cause in delivery.given_up:
            warn(f"{counted(len(ids), 'alert')} to {destination.label} had to be given up: {cause}")
        if error:
            warn(f"An alert to {destination.label} will be tried again: {error}")
