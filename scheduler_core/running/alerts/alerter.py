"""A supervisor's part in alerts: record changes of state, and send what waits."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from scheduler_core.errors import SchedulerError, StoreError
from scheduler_core.running.alerts import outage, review
from scheduler_core.running.alerts.destinations import Destination, all_destinations
from scheduler_core.running.alerts.messages import Message, compose, send
from scheduler_core.running.runtime import Steps
from scheduler_core.store import incidents, outbox
from scheduler_core.store.database import Transaction
from scheduler_core.store.outbox import Alert
from scheduler_core.store.records import Run

if TYPE_CHECKING:
    from scheduler_core.running.supervisor import Supervisor

# Runs that end this close together share a message.
_GATHER_SECONDS = 2.0
_FIRST_RETRY, _LONGEST_RETRY = timedelta(seconds=25), timedelta(minutes=15)
_GIVE_UP_AFTER = timedelta(days=7)
_REMEMBER_FOR = timedelta(days=400)


class _Parcel(NamedTuple):
    destination: Destination
    alerts: dict[int, Alert]
    tries: int


class Alerter:
    def __init__(self, supervisor: "Supervisor") -> None:
        self._supervisor = supervisor
        self._runtime = supervisor.runtime
        self._heard: list[Run] = []
        self._wants_sweep = False
        self._wants_pruning = False
        self._has_round_coming = False

    def hear(self, run: Run) -> None:
        if review.is_telling(run):
            self._heard.append(run)
            self._call_round()

    def note_misses(self, tx: Transaction, misses: Sequence[Run]) -> None:
        """They are sent with the next sweep."""
        review.review_misses(self._runtime, tx, misses)

    def sweep(self, *, prunes: bool) -> None:
        """Once in each tick."""
        self._wants_sweep, self._wants_pruning = True, prunes
        self._call_round()

    def report_outage(self, error: SchedulerError) -> None:
        """With no database there is no outbox: the next tick tries again what fails here."""
        message = compose(self._runtime.settings, [outage.beginning(self._runtime, error)])
        for key, destination in self._destinations.items():
            if outage.mark(self._runtime, key):
                self._supervisor.start(self._report_outage_to(key, destination, message))

    @cached_property
    def _destinations(self) -> dict[str, Destination]:
        return all_destinations(self._runtime)

    def _call_round(self) -> None:
        if not self._has_round_coming:
            self._has_round_coming = True
            self._supervisor.start(self._round())

    def _round(self) -> Steps[None]:
        supervisor, now = self._supervisor, self._runtime.clock.monotonic
        until = now() + _GATHER_SECONDS
        while supervisor.recorder.watches and now() < until:
            yield None
        # The runs that ended last are announced in the loop's next turn.
        yield 0
        heard, self._heard, self._has_round_coming = self._heard, [], False
        try:
            with self._runtime.store.write() as tx:
                review.review_ended(self._runtime, tx, heard)
                if self._wants_sweep:
                    self._sweep(tx)
                parcels = self._lease(tx)
        except StoreError:
            # The sweep of a later tick finds these outcomes.
            return
        for parcel in parcels:
            supervisor.start(self._deliver(parcel))

    def _sweep(self, tx: Transaction) -> None:
        self._wants_sweep = False
        told = [key for key in self._destinations if outage.unmark(self._runtime, key)]
        outbox.add(tx, [(key, outage.ending(self._runtime)) for key in told])
        review.sweep(self._runtime, tx)
        if self._wants_pruning:
            outbox.expire(tx, tx.now - _GIVE_UP_AFTER)
            incidents.forget(tx, tx.now - _REMEMBER_FOR)

    def _lease(self, tx: Transaction) -> list[_Parcel]:
        # An errand may have to wait for a free place before its own time limit begins.
        until = tx.now + 2 * self._runtime.settings.hook_timeout + timedelta(minutes=1)
        parcels = []
        for backlog in outbox.backlogs(tx):
            destination = self._destinations.get(backlog.destination)
            if destination and backlog.not_before <= tx.now:
                parcel = _Parcel(
                    destination, outbox.waiting(tx, backlog.destination), backlog.tries
                )
                outbox.change(tx, parcel.alerts, not_before=until)
                parcels.append(parcel)
        return parcels

    def _deliver(self, parcel: _Parcel) -> Steps[None]:
        message = compose(self._runtime.settings, list(parcel.alerts.values()))
        error = yield from self._send(parcel.destination, message)
        # If this fails, the lease runs out and the message comes twice: better than never.
        with suppress(StoreError), self._runtime.store.write() as tx:
            if error:
                wait = min(_FIRST_RETRY * 2 ** min(parcel.tries, 10), _LONGEST_RETRY)
                retry = {"tries": parcel.tries + 1, "not_before": tx.now + wait, "error": error}
                outbox.change(tx, parcel.alerts, **retry)
                return
            outbox.remove(tx, parcel.alerts)
            # What was added under our lease has nobody else to send it before the next tick.
            if any(backlog.not_before <= tx.now for backlog in outbox.backlogs(tx)):
                self._call_round()

    def _report_outage_to(self, key: str, destination: Destination, what: Message) -> Steps[None]:
        if (yield from self._send(destination, what)):
            outage.unmark(self._runtime, key)

    def _send(self, destination: Destination, message: Message) -> Steps[str | None]:
        reply = yield from self._supervisor.errands.run(send, destination.url, message)
        error: str | None = reply.error or reply.result
        if error:
            self._supervisor.reporter.warning(
                f"An alert to {destination.label} will be tried again: {error}"
            )
        return error
