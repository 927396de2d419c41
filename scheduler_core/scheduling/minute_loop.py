"""`schedule work`: a new tick process for every minute, started just before it."""

from collections.abc import Callable
from datetime import datetime, timedelta

from scheduler_core.clock import MINUTE, minute_of
from scheduler_core.engine import Engine
from scheduler_core.errors import StaleTickError
from scheduler_core.system.child_group import ChildGroup

# A tick's process starts this long before its minute, so that the app has loaded by then.
START_AHEAD = timedelta(seconds=5)
_POLL_SECONDS = 0.2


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
        self._arguments = ["run", *(["--quiet"] if quiet else [])]
        self._first_minute = minute_of(engine.process_start())
        self._end = self._first_minute + max_time if max_time is not None else None
        self._ticks = ChildGroup[datetime](engine.app, engine.flask_command, engine.settings)
        self._last_tick_failed = False

    def run(self) -> int:
        """Tick until a signal comes or the time is up, and wait for the ticks.

        Returns the exit code: 1 if the time is up and the last tick failed.
        """
        # The current minute can still be claimed, so a restart across its start loses nothing.
        latest = self._first_minute
        self._start_tick(latest)
        while latest < minute_of(self._clock.now()) and self._should_tick(latest + MINUTE):
            latest += MINUTE
            self._start_tick(latest)
        while not self._ticks.is_empty or self._should_tick(latest + MINUTE):
            coming = minute_of(self._clock.now() + START_AHEAD)
            if coming != latest:
                latest = coming
                if self._should_tick(coming):
                    self._start_tick(coming)
            for minute, code in self._ticks.ended():
                if not self._ticks.is_stopping:
                    self._on_tick_ended(minute, code)
            until_next = (latest + MINUTE - START_AHEAD - self._clock.now()).total_seconds()
            self._clock.sleep(min(_POLL_SECONDS, max(until_next, 0.01)))
        return int(self._last_tick_failed and not self._ticks.is_stopping)

    def _should_tick(self, minute: datetime) -> bool:
        return not self._ticks.is_stopping and (self._end is None or minute < self._end)

    def _start_tick(self, minute: datetime) -> None:
        try:
            self._ticks.start(minute, [*self._arguments, "--minute", minute.isoformat()])
        except OSError as error:
            self._last_tick_failed = True
            self._warn(f"The tick of {minute:%H:%M} UTC could not start: {error}")

    def _on_tick_ended(self, minute: datetime, code: int) -> None:
        if code == StaleTickError.EXIT_CODE:
            self._start_tick(minute)
            return
        self._last_tick_failed = code != 0
        # Any other failure has printed its own cause.
        if code < 0:
            self._warn(f"The tick of {minute:%H:%M} UTC was killed by signal {-code}.")
