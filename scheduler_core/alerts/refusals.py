"""Getting alerts past a destination that refuses some messages, and sparing one that is down.

An answer often does not tell the two apart. So an alert is given up only when the destination has
taken, in its place, a notice that counts it.
"""

from collections.abc import Callable, Mapping
from itertools import chain

from scheduler_core.alerts.digest import LISTED, Draft, by_task, compose, tally
from scheduler_core.notify.send_failure import Failure
from scheduler_core.runner.steps import Steps
from scheduler_core.settings import Settings
from scheduler_core.store.outbox import Alert

_MOST_PARTS = 8
_SMALL, _TINY = 400, 140


class Delivery:
    """One try at the alerts that wait for a destination. Alerts go by their ids."""

    def __init__(
        self,
        settings: Settings,
        alerts: Mapping[int, Alert],
        send: Callable[[Draft], Steps[Failure | None]],
    ) -> None:
        self._settings = settings
        self._alerts = alerts
        self._send = send
        self._failure = Failure("")
        self.sent: list[int] = []
        # With the cause of the refusal.
        self.given_up: list[tuple[list[int], str]] = []

    @property
    def unsettled(self) -> list[int]:
        settled = {*self.sent, *(each for part, _ in self.given_up for each in part)}
        return [each for each in self._alerts if each not in settled]

    def run(self, tries: int = 0, last_error: str | None = None) -> Steps[str | None]:
        """Returns why some alerts still wait."""
        everything = list(self._alerts)
        if (yield from self._offer(everything, self._draft(everything))):
            return None
        cause, blame, has_several_targets = self._failure
        if blame == "destination":
            return cause
        # Then it is probably down. Now and then, one harmless message finds out.
        is_in_doubt = blame != "message" or cause == last_error
        if is_in_doubt and (tries < 2 or tries % 2):
            return cause
        # Of several targets, one may take nothing while the others take all that we try.
        if is_in_doubt or has_several_targets:
            notice = self._notice(everything, "A message about this failed, and is tried again.")
            if not (yield from self._offer([], notice)):
                return cause
        if is_in_doubt and (yield from self._offer(everything, self._draft(everything))):
            return None
        shorten = self._in_brief if self._failure.has_several_targets else self._in_parts
        return None if (yield from shorten(everything)) else cause

    def _in_parts(self, refused: list[int]) -> Steps[bool]:
        """Halving finds both a size that passes and a task whose alerts do not.

        A task's alerts stay together, so that old news never arrives after newer.
        """
        listed = by_task([self._alerts[each] for each in refused])[:LISTED]
        parts, taken = [listed], 0
        while parts and taken < _MOST_PARTS:
            tasks = parts.pop(0)
            part = [refused[place] for place in sorted(chain(*tasks))]
            if tasks is not listed and (yield from self._offer(part, self._draft(part))):
                taken += 1
            elif self._failure.blame == "destination":
                return False
            elif len(tasks) > 1:
                parts[:0] = tasks[: len(tasks) // 2], tasks[len(tasks) // 2 :]
            elif (yield from self._in_brief(part)):
                taken += 1
            else:
                return False
        rest = self.unsettled
        return not rest or (yield from self._in_brief(rest))

    def _in_brief(self, part: list[int]) -> Steps[bool]:
        whole = self._draft(part)
        small = whole._replace(address=None, room=_SMALL)
        titles = [alert._replace(text=alert.title) for alert in whole.alerts]
        for draft in (small, small._replace(alerts=titles, room=_TINY)):
            if (yield from self._offer(part, draft)):
                return True
            if self._failure.blame == "destination":
                return False
        cause = self._failure.cause
        notice = self._notice(part, "The details were refused. See the dashboard.")
        if not (yield from self._offer([], notice)):
            return False
        self.given_up.append((part, cause))
        return True

    def _offer(self, part: list[int], draft: Draft) -> Steps[bool]:
        if failure := (yield from self._send(draft)):
            self._failure = failure
            return False
        self.sent += part
        return True

    def _draft(self, part: list[int]) -> Draft:
        return compose(self._settings, [self._alerts[each] for each in part])

    def _notice(self, part: list[int], remark: str) -> Draft:
        """Holds counts only: no name, cause or link that could be refused."""
        title = tally([self._alerts[each] for each in part])
        alert = Alert("notice", title, f"{title}. {remark}", "")
        return self._draft(part)._replace(title=title, alerts=[alert], total=1, room=_TINY)
