"""The alert that ticks cannot load the app. `work` sends it, with neither the app nor the database.

Each destination is served by a thread, so that none delays a tick or another destination.
"""

import os
import re
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from scheduler_core.alerts.database_outage import mark_alerted, unmark
from scheduler_core.alerts.destinations import key_of
from scheduler_core.alerts.grouping import MAX_LISTED, group_alerts
from scheduler_core.alerts.size_limits import fit_and_send
from scheduler_core.engine import Engine
from scheduler_core.store.outbox import Alert

_SECONDS_AT_SHUTDOWN = 3
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
# A traceback's frames, and the type of its exception.
_TRACEBACK = re.compile(r'^(  File ".*\n(?:  .*\n)*)([A-Za-z_][\w.<>]{0,200})(?::|$)', re.M)
_FRAME = re.compile(r'^  File "(.*)", line (\d+)', re.M)
_LIBRARY = re.compile(r"^<|-packages/|/lib/python[\d.]+t?/")


def describe_end(code: int, printed: bytes) -> str:
    """What a tick did, with the type and place of the exception. Its message may hold a secret."""
    how = f"was killed by signal {-code}" if code < 0 else f"ended with exit code {code}"
    tracebacks = _TRACEBACK.findall(_COLOUR.sub("", printed.decode(errors="replace")))
    if not (tracebacks and (frames := _FRAME.findall(tracebacks[-1][0]))):
        return how
    file, line = ([frame for frame in frames if not _LIBRARY.search(frame[0])] or frames)[-1]
    return f"{how}, after {tracebacks[-1][1]} at {os.path.basename(file)}:{line}"


class LoadAlerts:
    def __init__(self, engine: Engine, warn: Callable[[str], None]) -> None:
        self._engine = engine
        self._warn = warn
        # As the last tick that loaded had them.
        self._settings = engine.settings
        self._is_failing = False
        self._waiting: dict[str, list[Alert]] = {}
        self._senders: dict[str, threading.Thread] = {}
        self._prepared: set[str] = set()

    @property
    def host(self) -> str:
        return self._settings.host

    def failed(self, problem: str) -> None:
        if self._is_failing:
            return
        self._is_failing = True
        title = f"No task starts on {self._settings.host}: the app does not load"
        text = f"{title}. The tick {problem}. The output of flask schedule work may say more."
        for url in dict.fromkeys(self._settings.notify):
            # So that a `work` which is restarted after the repair sends the recovery.
            mark_alerted(self._engine, _marker_key(url))
            self._waiting.setdefault(url, []).append(Alert("load_failure", title, text, ""))
        self.send()

    def loaded(self, reported: Mapping[str, Any]) -> None:
        alerted = self._settings.notify if self._is_failing else ()
        self._is_failing = False
        self._settings = replace(self._settings, **reported)
        host = self._settings.host
        recovery = Alert("recovered", f"{host} recovered", f"{host} can load the app again.", "/")
        for url in dict.fromkeys((*alerted, *self._settings.notify)):
            if unmark(self._engine, _marker_key(url)) or url in alerted:
                self._waiting.setdefault(url, []).append(recovery)
                self._start_sender(url)
            if url not in self._prepared:
                self._prepared.add(url)
                threading.Thread(target=_import_service, args=(url,), daemon=True).start()

    def send(self) -> None:
        """Try what waits, without waiting for it. Call this every minute."""
        for url, alerts in self._waiting.items():
            if alerts:
                self._start_sender(url)

    def finish(self, *, in_a_hurry: bool) -> None:
        limit = _SECONDS_AT_SHUTDOWN if in_a_hurry else self._settings.hook_timeout.total_seconds()
        end = time.monotonic() + limit
        self.send()
        for sender in self._senders.values():
            sender.join(max(end - time.monotonic(), 0))

    def _start_sender(self, url: str) -> None:
        if not (url in self._senders and self._senders[url].is_alive()):
            self._senders[url] = threading.Thread(target=self._send_to, args=(url,), daemon=True)
            self._senders[url].start()

    def _send_to(self, url: str) -> None:
        """The main thread only appends to the list, and this one only takes from its front."""
        waiting = self._waiting[url]
        del waiting[:-MAX_LISTED]
        while alerts := waiting[:]:
            if failure := fit_and_send(self._engine, url, group_alerts(self._settings, alerts)):
                self._warn(f"An alert to SCHEDULE_NOTIFY will be tried again: {failure.reason}")
                return
            del waiting[: len(alerts)]


def _marker_key(url: str) -> str:
    return f"load-{key_of(url)}"


def _import_service(url: str) -> None:
    """Now, because the deploy that breaks the app may also take Apprise's files away."""
    from scheduler_core.notify.apprise import find_service

    find_service(url)
