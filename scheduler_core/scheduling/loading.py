"""How `work` learns whether a tick has loaded the app, and why not.

While a tick loads, its standard error passes through `work`. Once it has loaded, it takes the real
one, and reports the settings for alerts through a pipe, so that those secrets reach no disk.
"""

import json
import os
import stat
import threading
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from datetime import datetime
from typing import TYPE_CHECKING, Any

from scheduler_core.settings import Settings

if TYPE_CHECKING:
    from scheduler_core.system.child_group import ChildGroup

_REPORTED = ("notify", "public_url", "environment", "host")
_KEPT_BYTES = 64 * 1024
_OUTPUT_SECONDS = 0.2


def report_loaded(settings: Settings, pipe: int, stderr: int, relay_inode: int) -> None:
    """In the tick, which goes on even if `work` has died meanwhile."""
    with suppress(OSError):
        if not stat.S_ISFIFO(os.fstat(pipe).st_mode):
            return  # the app has closed it, and opened a file under its number
        # Unless the app has sent its errors elsewhere.
        if os.fstat(2).st_ino == relay_inode:
            os.dup2(stderr, 2)
        os.close(stderr)
        with open(pipe, "w") as report:
            report.write(json.dumps({key: getattr(settings, key) for key in _REPORTED}) + "\n")


class LoadingTick:
    """A tick's process, as `work` sees it."""

    def __init__(self, minute: datetime, report: int, errors: int) -> None:
        self.minute = minute
        self.has_loaded = False
        # An app may close every descriptor. Its tick is then not to be killed as one that hangs.
        self.can_report = True
        self.minutes_begun = 0
        # Another tick has loaded since this one started, so its failure is no outage.
        self.is_overtaken = False
        # The end of what it printed while it loaded.
        self.printed = b""
        self._report, self._reported = report, b""
        self._relay = threading.Thread(target=self._relay_errors, args=(errors,), daemon=True)

    @classmethod
    def start(
        cls, ticks: "ChildGroup[LoadingTick]", minute: datetime, arguments: Sequence[str]
    ) -> "LoadingTick":
        with ExitStack() as its_ends, ExitStack() as our_ends:

            def pipe() -> tuple[int, int]:
                ours, its = os.pipe()
                our_ends.callback(os.close, ours)
                its_ends.callback(os.close, its)
                return ours, its

            (report, its_report), (errors, its_errors) = pipe(), pipe()
            its_ends.callback(os.close, stderr := os.dup(2))
            os.set_blocking(report, False)
            tick = cls(minute, report, errors)
            numbers = map(str, (its_report, stderr, os.fstat(its_errors).st_ino))
            options = ["--minute", minute.isoformat(), "--report-to", *numbers]
            ticks.start(tick, [*arguments, *options], (its_report, stderr), its_errors)
            our_ends.pop_all()
        tick._relay.start()
        return tick

    def read_report(self) -> dict[str, Any] | None:
        """The settings that it has reported, or None while it has not."""
        with suppress(BlockingIOError):
            data = os.read(self._report, _KEPT_BYTES)
            self._reported += data
            self.can_report = bool(data)
        if not self._reported.endswith(b"\n"):
            return None
        self.has_loaded = True
        self.close()
        settings: dict[str, Any] = json.loads(self._reported)
        return {key: settings[key] for key in _REPORTED if key in settings}

    def await_output(self) -> None:
        """After its end. A process that the app started may keep the pipe open."""
        self._relay.join(_OUTPUT_SECONDS)

    def close(self) -> None:
        os.close(self._report)

    def _relay_errors(self, errors: int) -> None:
        with open(errors, "rb", buffering=0) as source:
            while data := source.read(_KEPT_BYTES):
                self.printed = (self.printed + data)[-_KEPT_BYTES:]
                with suppress(OSError), open(2, "wb", closefd=False) as stderr:
                    stderr.write(data)
