"""`schedule work`: a new tick process for every minute, booted just before it."""

import os
import signal
import subprocess
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta
from types import FrameType

from scheduler_core.clock import MINUTE, minute_of
from scheduler_core.engine.core import Engine

BOOT_LEAD = timedelta(seconds=5)
_LOOK_EVERY = 0.2


class Worker:
    def __init__(self, engine: Engine, warn: Callable[[str], None], *, quiet: bool) -> None:
        import psutil

        self._clock = engine.clock
        self._warn = warn
        flask = engine.boot.flask_command(engine.app, engine.settings.app)
        self._command = [*flask, "schedule", "run", *(["--quiet"] if quiet else [])]
        self._directory = logical_directory()
        # As it was before `flask` added .env to it, so that each tick reads that file anew.
        self._environment = psutil.Process().environ()
        self._ticks: dict[int, subprocess.Popen[bytes]] = {}
        self._stopping = False

    def run(self) -> None:
        """Until a signal comes and the ticks have wound up."""
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            if signal.getsignal(number) is not signal.SIG_IGN:
                signal.signal(number, self._on_signal)
        # The current minute is claimable too, so a restart across its start loses nothing.
        booted = minute_of(self._clock.now())
        self._boot(booted)
        while self._ticks or not self._stopping:
            coming = minute_of(self._clock.now() + BOOT_LEAD)
            if coming != booted and not self._stopping:
                booted = coming
                self._boot(booted)
            self._reap()
            until_next = (booted + MINUTE - BOOT_LEAD - self._clock.now()).total_seconds()
            self._clock.sleep(min(_LOOK_EVERY, max(until_next, 0.01)))

    def _boot(self, minute: datetime) -> None:
        try:
            tick = subprocess.Popen(
                [*self._command, "--minute", minute.isoformat()],
                stdin=subprocess.DEVNULL,
                cwd=self._directory,
                env=self._environment,
                # A terminal's Ctrl-C is to reach the ticks once, through us.
                start_new_session=True,
            )
        except OSError as error:
            self._warn(f"The tick of {minute:%H:%M} UTC could not start: {error}")
            return
        self._ticks[tick.pid] = tick
        if self._stopping:
            tick.terminate()

    def _reap(self) -> None:
        """Any child, not only ticks: as PID 1 of a container we inherit every orphan."""
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if tick := self._ticks.pop(ended[0], None):
                    tick.returncode = os.waitstatus_to_exitcode(ended[1])

    def _on_signal(self, number: int, _frame: FrameType | None) -> None:
        # TERM gives runs their grace period; a second Ctrl-C stops them at once.
        forwarded = signal.SIGINT if self._stopping and number == signal.SIGINT else signal.SIGTERM
        self._stopping = True
        for pid in list(self._ticks):
            with suppress(ProcessLookupError):
                os.kill(pid, forwarded)


def logical_directory() -> str:
    """The working directory as the shell named it, with a `current` symlink left unresolved."""
    named = os.environ.get("PWD", "")
    with suppress(OSError):
        if os.path.isabs(named) and os.path.samefile(named, "."):
            return named
    return os.getcwd()
