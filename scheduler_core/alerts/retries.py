"""Retries of alerts: how long to wait, and what to send when a destination refuses a message.

An error often does not show whether the destination is down or refuses only this message. So an
alert is given up only after the destination has accepted a short notice that counts it.
"""

from collections.abc import Callable, Mapping
from datetime import timedelta
from itertools import chain

from scheduler_core.alerts import grouping
from scheduler_core.alerts.grouping import AlertGroup
from scheduler_core.notify.send_failure import Failure
from scheduler_core.runner.steps import Steps
from scheduler_core.settings import Settings
from scheduler_core.store.outbox import Alert

_FIRST_DELAY, _MAX_DELAY = timedelta(seconds=25), timedelta(minutes=15)
_MAX_PARTS = 8
_SMALL_BYTES, _TINY_BYTES = 400, 140


def retry_delay(earlier_tries: int) -> timedelta:
    return min(_FIRST_DELAY * (1 << min(earlier_tries, 10)), _MAX_DELAY)


class SendAttempt:
    """One try at sending the alerts that wait for a destination. They are given by id."""

    def __init__(
        self,
        settings: Settings,
        alerts: Mapping[int, Alert],
        send: Callable[[AlertGroup], Steps[Failure | None]],
    ) -> None:
        self._settings = settings
        self._alerts = alerts
        self._send = send
        self._failure = Failure("")
        self.sent: list[int] = []
        # The ids, with the reason why they were refused.
        self.given_up: list[tuple[list[int], str]] = []

    @property
    def waiting(self) -> list[int]:
        done = {*self.sent, *(each for ids, _ in self.given_up for each in ids)}
        return [each for each in self._alerts if each not in done]

    def run(self, earlier_tries: int = 0, last_fault: str | None = None) -> Steps[Failure | None]:
        """Return why some alerts still wait, or None if none does."""
        ids = list(self._alerts)
        if (yield from self._try(ids, self._group(ids))):
            return None
        failure = self._failure
        if failure.fault == "destination":
            return failure
        # A destination that refuses every try is probably down. Now and then, a notice finds out.
        may_be_down = failure.fault == "unknown" or last_fault == "message"
        if may_be_down and (earlier_tries < 2 or earlier_tries % 2):
            return failure
        # Of several recipients, one may be down while the others get every message that we try.
        if may_be_down or failure.has_several_recipients:
            remark = "A message about this failed, and is tried again."
            if not (yield from self._send_notice(ids, remark)):
                return failure
        if may_be_down and (yield from self._try(ids, self._group(ids))):
            return None
        send = self._send_shortened if self._failure.has_several_recipients else self._send_in_parts
        return None if (yield from send(ids)) else failure

    def _send_in_parts(self, ids: list[int]) -> Steps[bool]:
        """Halve each part that is refused. That finds a size that fits, or the task at fault.

        A task's alerts stay in one part, so that an older one never arrives after a newer one.
        """
        by_task = grouping.indexes_by_task([self._alerts[each] for each in ids])
        listed = by_task[: grouping.MAX_LISTED]
        parts, accepted = [listed], 0
        while parts and accepted < _MAX_PARTS:
            tasks = parts.pop(0)
            part = [ids[index] for index in sorted(chain(*tasks))]
            if tasks is not listed and (yield from self._try(part, self._group(part))):
                accepted += 1
            elif self._failure.fault == "destination":
                return False
            elif len(tasks) > 1:
                parts[:0] = tasks[: len(tasks) // 2], tasks[len(tasks) // 2 :]
            elif (yield from self._send_shortened(part)):
                accepted += 1
            else:
                return False
        rest = self.waiting
        return not rest or (yield from self._send_shortened(rest))

    def _send_shortened(self, ids: list[int]) -> Steps[bool]:
        """Try without links, and then the titles alone. After that, give the alerts up."""
        small = self._group(ids)._replace(dashboard_url=None, max_bytes=_SMALL_BYTES)
        titles = [alert._replace(text=alert.title) for alert in small.alerts]
        for group in (small, small._replace(alerts=titles, max_bytes=_TINY_BYTES)):
            if (yield from self._try(ids, group)):
                return True
            if self._failure.fault == "destination":
                return False
        reason = self._failure.reason
        if not (yield from self._send_notice(ids, "The details were refused. See the dashboard.")):
            return False
        self.given_up.append((ids, reason))
        return True

    def _send_notice(self, ids: list[int], remark: str) -> Steps[bool]:
        """A notice holds only counts, and no name, reason or link that could be refused."""
        title = grouping.title_with_counts([self._alerts[each] for each in ids])
        alerts = [Alert("notice", title, f"{title}. {remark}", "")]
        group = self._group(ids)._replace(
            title=title, alerts=alerts, total=1, max_bytes=_TINY_BYTES
        )
        return self._try([], group)

    def _try(self, ids: list[int], group: AlertGroup) -> Steps[bool]:
        """Send one message. If it is accepted, these alerts count as sent."""
        if failure := (yield from self._send(group)):
            self._failure = failure
            return False
        self.sent += ids
        return True

    def _group(self, ids: list[int]) -> AlertGroup:
        return grouping.group_alerts(self._settings, [self._alerts[each] for each in ids])
