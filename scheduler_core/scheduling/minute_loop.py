"""`schedule work`: a new tick process for every minute, booted just before it."""

import os
import signal
import subprocess
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta
from types import FrameType

from scheduler_core.clock import MINUTE, minute_of
from scheduler_core.engine import Engine
from scheduler_core.errors import StaleTickError
from scheduler_core.system.processes import ended_children

BOOT_LEAD = timedelta(seconds=5)
_LOOK_EVERY = 0.2


class MinuteLoop:
    def __init__(
        self,
        engine: Engine,
        warn: Callable[[str], None],
        *,
        quiet: bool,
        max_time: timedelta | None = None,
    ) -> None:
        self._clock = engine.clock
        self._warn = warn
        self._directory = engine.flask_command.deploy_safe_directory
        flask = engine.flask_command.deploy_safe_arguments(engine.app, engine.settings.app)
        self._command = [*flask, "schedule", "run", *(["--quiet"] if quiet else [])]
        # Without what `flask` took from .env, so that each tick reads that file anew.
        self._environment = engine.flask_command.environment(self._directory)
        self._first_minute = minute_of(engine.process_start())
        self._end = self._first_minute + max_time if max_time is not None else None
        self._ticks: dict[int, tuple[datetime, subprocess.Popen[bytes]]] = {}
        self._signalled = False
        self.last_tick_failed = False

    def run(self) -> None:
        """Until a signal comes or the time is up, and the ticks have wound up."""
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            if signal.getsignal(number) is not signal.SIG_IGN:
                signal.signal(number, self._on_signal)
        # The current minute is claimable too, so a restart across its start loses nothing.
        booted = self._first_minute
        self._start_tick(booted)
        while booted < minute_of(self._clock.now()) and self._wants(booted + MINUTE):
            booted += MINUTE
            self._start_tick(booted)
        while self._ticks or self._wants(booted + MINUTE):
            coming = minute_of(self._clock.now() + BOOT_LEAD)
            if coming != booted:
                booted = coming
                if self._wants(coming):
                    self._start_tick(coming)
            self._reap()
            until_next = (booted + MINUTE - BOOT_LEAD - self._clock.now()).total_seconds()
            self._clock.sleep(min(_LOOK_EVERY, max(until_next, 0.01)))

    def _wants(self, minute: datetime) -> bool:
        return not self._signalled and (self._end is None or minute < self._end)

    def _start_tick(self, minute: datetime) -> None:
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
            self.last_tick_failed = True
            self._warn(f"The tick of {minute:%H:%M} UTC could not start: {error}")
            return
        self._ticks[tick.pid] = minute, tick
        if self._signalled:
            os.kill(tick.pid, signal.SIGTERM)

    def _reap(self) -> None:
        for pid, code in ended_children():
            if pid not in self._ticks:
                continue
            minute, tick = self._ticks.pop(pid)
            tick.returncode = code
            if self._signalled:
                continue
            if code == StaleTickError.EXIT_CODE:
                self._start_tick(minute)
                continue
            self.last_tick_failed = code != 0
            # Any other failure has printed its own cause.
            if code < 0:
                self._warn(f"The tick of {minute:%H:%M} UTC was killed by signal {-code}.")

    def _on_signal(self, number: int, _frame: FrameType | None) -> None:
        # TERM gives runs their grace period; a second Ctrl-C stops them at once.
        forwarded = signal.SIGINT if self._signalled and number == signal.SIGINT else signal.SIGTERM
        self._signalled = True
        self.last_tick_failed = False
        for pid in list(self._ticks):
            with suppress(ProcessLookupError):
                os.kill(pid, forwarded)
