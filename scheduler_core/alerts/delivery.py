"""Sending alerts from a supervisor: it records what has changed, and then sends what waits.

A supervisor takes a lease on the alerts that it sends, so that no other host sends them too.
"""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from functools import cached_property, partial

from scheduler_core.alerts import database_outage, mixed_apps, rules, undelivered
from scheduler_core.alerts.destinations import Destination, all_destinations
from scheduler_core.alerts.grouping import AlertGroup
from scheduler_core.alerts.retries import SendAttempt, retry_delay
from scheduler_core.alerts.size_limits import fit_and_send
from scheduler_core.errors import SchedulerError, StoreError
from scheduler_core.notify.send_failure import Failure
from scheduler_core.runner.steps import Steps
from scheduler_core.runner.supervisor import Supervisor
from scheduler_core.store import hosts, incidents, outbox
from scheduler_core.store.models import Run
from scheduler_core.store.outbox import Alert, Backlog
from scheduler_core.store.transaction import Transaction
from scheduler_core.text import counted

# Runs that end this close together share a message.
_GROUP_WITHIN_SECONDS = 2.0
_KEEP_INCIDENTS_FOR = timedelta(days=400)


class Alerter:
    def __init__(self, supervisor: Supervisor) -> None:
        self._supervisor = supervisor
        self._engine = supervisor.engine
        self._checks_all_tasks = False
        self._prunes = False
        self._is_scheduled = False

    def note_ended(self, run: Run) -> None:
        """Its alerts were recorded with its end."""
        if rules.affects_incident(run):
            self._send_soon()

    def note_misses(self, tx: Transaction, misses: Sequence[Run]) -> None:
        """Record their alerts, which the next `check_and_send` sends."""
        rules.check_misses(self._engine, tx, misses)

    def check_and_send(self, *, prunes: bool) -> None:
        """Check every task and send what waits. Each tick calls this once."""
        self._checks_all_tasks, self._prunes = True, prunes
        self._send_soon()

    def report_outage(self, error: SchedulerError) -> None:
        """Alert that the database cannot be used. If the send fails, the next tick tries again."""
        alert = database_outage.outage_alert(self._engine, error)
        for key, destination in self._destinations.items():
            if database_outage.mark_alerted(self._engine, key):
                self._supervisor.start(self._send_outage_alert(key, destination, alert))

    @cached_property
    def _destinations(self) -> dict[str, Destination]:
        return all_destinations(self._engine)

    def _send_soon(self) -> None:
        if not self._is_scheduled:
            self._is_scheduled = True
            self._supervisor.start(self._record_and_send())

    def _record_and_send(self) -> Steps[None]:
        supervisor, now = self._supervisor, self._engine.clock.monotonic
        until = now() + _GROUP_WITHIN_SECONDS
        while supervisor.writer.live and now() < until:
            yield None
        # The runs that ended last reach `note_ended` in the supervisor's next turn.
        yield 0
        self._is_scheduled = False
        try:
            with self._engine.store.write() as tx:
                if self._checks_all_tasks:
                    self._check_all_tasks(tx)
                leased = [(backlog, self._lease(tx, backlog)) for backlog in self._due(tx)]
        except StoreError:
            # The next tick sends them.
            return
        for backlog, alerts in leased:
            supervisor.start(self._send_backlog(backlog, alerts))

    def _check_all_tasks(self, tx: Transaction) -> None:
        self._checks_all_tasks = False
        alerted = [key for key in self._destinations if database_outage.unmark(self._engine, key)]
        outbox.add(tx, [(key, database_outage.recovery_alert(self._engine)) for key in alerted])
        rules.check_all_tasks(self._engine, tx)
        mixed_apps.check_mixed_apps(self._engine, tx)
        if self._prunes:
            now = hosts.confirmed_time(tx)
            undelivered.expire(self._engine, tx, set(self._destinations), now)
            incidents.delete_before(tx, now - _KEEP_INCIDENTS_FOR)

    def _due(self, tx: Transaction) -> list[Backlog]:
        known = (each for each in outbox.backlogs(tx) if each.destination in self._destinations)
        return [backlog for backlog in known if backlog.not_before <= tx.now]

    def _lease(self, tx: Transaction, backlog: Backlog) -> dict[int, Alert]:
        alerts = outbox.waiting(tx, backlog.destination)
        outbox.change(tx, alerts, not_before=self._end_of_lease(tx))
        return alerts

    def _end_of_lease(self, tx: Transaction) -> datetime:
        # The sending child may have to wait for a free place before its time limit begins.
        return tx.now + 2 * self._engine.settings.hook_timeout + timedelta(minutes=1)

    def _send_backlog(self, backlog: Backlog, alerts: dict[int, Alert]) -> Steps[None]:
        destination, is_first = self._destinations[backlog.destination], True

        def renew_lease_and_send(group: AlertGroup) -> Steps[Failure | None]:
            nonlocal is_first
            # A lease is long enough for one message.
            if not is_first:
                with suppress(StoreError), self._engine.store.write() as tx:
                    outbox.change(tx, attempt.waiting, not_before=self._end_of_lease(tx))
            is_first = False
            return (yield from self._send(destination, group))

        attempt = SendAttempt(self._engine.settings, alerts, renew_lease_and_send)
        failure = yield from attempt.run(backlog.tries, backlog.fault)
        self._warn(destination, attempt, failure)
        # If this write fails, the lease ends and the message is sent twice, which beats never.
        with suppress(StoreError), self._engine.store.write() as tx:
            outbox.remove(tx, attempt.sent)
            for ids, reason in attempt.given_up:
                outbox.give_up(tx, ids, reason)
            if failure:
                last = {"error": failure.reason, "fault": failure.fault}
                tries, retry_at = backlog.tries + 1, tx.now + retry_delay(backlog.tries)
                outbox.change(tx, attempt.waiting, tries=tries, not_before=retry_at, **last)
            elif self._due(tx):
                # Alerts that were added during our lease would otherwise wait for the next tick.
                self._send_soon()

    def _send_outage_alert(self, key: str, destination: Destination, alert: Alert) -> Steps[None]:
        attempt = SendAttempt(self._engine.settings, {0: alert}, partial(self._send, destination))
        failure = yield from attempt.run()
        self._warn(destination, attempt, failure)
        if failure:
            database_outage.unmark(self._engine, key)

    def _send(self, destination: Destination, group: AlertGroup) -> Steps[Failure | None]:
        reply = yield from self._supervisor.child_calls.run(fit_and_send, destination.url, group)
        if reply.error:
            return Failure(reply.error)
        return Failure(*reply.result) if reply.result else None

    def _warn(
        self, destination: Destination, attempt: SendAttempt, failure: Failure | None
    ) -> None:
        warn = self._supervisor.reporter.warning
        for ids, why in attempt.given_up:
            warn(f"{counted(len(ids), 'alert')} to {destination.label} had to be given up: {why}")
        if failure:
            warn(f"An alert to {destination.label} will be tried again: {failure.reason}")
