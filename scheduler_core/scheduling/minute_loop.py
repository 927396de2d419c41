"""`schedule work`: a new tick process for every minute, started just before it."""

from collections.abc import Callable
from datetime import datetime, timedelta

from scheduler_core.alerts.load_failure import LoadAlerts, describe_end
from scheduler_core.clock import MINUTE, minute_of
from scheduler_core.engine import Engine
from scheduler_core.errors import StaleTickError
from scheduler_core.scheduling.failed_ticks import FailedTicks
from scheduler_core.scheduling.loading import LoadingTick
from scheduler_core.system.child_group import ChildGroup
from scheduler_core.time_limits import CLAIM_WINDOW

# A tick's process starts this long before its minute, so that the app has loaded by then.
START_AHEAD = timedelta(seconds=5)
_POLL_SECONDS = 0.2
# How many minutes may begin while a tick loads: before an alert, and before it is of no use.
_HANGS_AFTER, _KILL_AFTER = 3, CLAIM_WINDOW // MINUTE + 2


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
        self._ticks = ChildGroup[LoadingTick](engine.app, engine.flask_command, engine.settings)
        self._last_tick_failed = False
        self._loading: list[LoadingTick] = []
        self._alerts = LoadAlerts(engine, warn)
        self._failed = FailedTicks(engine)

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
            self._note_loaded()
            if coming != latest:
                latest = coming
                self._look_after_hung_ticks()
                self._alerts.send()
                self._failed.write()
                if self._should_tick(coming):
                    self._start_tick(coming)
            for tick, code in self._ticks.ended():
                tick.await_output()
                self._note_loaded()
                if not self._ticks.is_stopping:
                    self._on_tick_ended(tick, code)
                if not tick.has_loaded:
                    self._loading.remove(tick)
                    tick.close()
            until_next = (latest + MINUTE - START_AHEAD - self._clock.now()).total_seconds()
            self._clock.sleep(min(_POLL_SECONDS, max(until_next, 0.01)))
        self._failed.finish()
        self._alerts.finish(in_a_hurry=self._ticks.is_stopping)
        return int(self._last_tick_failed and not self._ticks.is_stopping)

    def _should_tick(self, minute: datetime) -> bool:
        return not self._ticks.is_stopping and (self._end is None or minute < self._end)

    def _start_tick(self, minute: datetime) -> None:
        try:
            self._loading.append(LoadingTick.start(self._ticks, minute, self._arguments))
        except OSError as error:
            self._last_tick_failed = True
            self._warn(f"The tick of {minute:%H:%M} UTC could not start: {error}")
            self._note_failure(minute, f"could not start: {error.strerror}")

    def _note_failure(self, minute: datetime, problem: str, *, is_outage: bool = True) -> None:
        self._failed.add(self._alerts.host, minute, problem)
        if is_outage:
            self._alerts.failed(problem)

    def _note_loaded(self) -> None:
        for tick in list(self._loading):
            if (settings := tick.read_report()) is not None:
                self._loading.remove(tick)
                self._alerts.loaded(settings)
                for other in self._loading:
                    other.is_overtaken = True

    def _look_after_hung_ticks(self) -> None:
        for tick in self._loading:
            tick.minutes_begun += tick.can_report
            if tick.minutes_begun == _HANGS_AFTER and not tick.is_overtaken:
                self._warn(f"The tick of {tick.minute:%H:%M} UTC is still loading the app.")
                self._note_failure(tick.minute, "was still loading it after over two minutes")
            elif tick.minutes_begun == _KILL_AFTER:
                # Or one more would pile up every minute.
                tick.is_overtaken = True
                self._ticks.kill(tick)

    def _on_tick_ended(self, tick: LoadingTick, code: int) -> None:
        if tick.has_loaded and code == StaleTickError.EXIT_CODE:
            self._start_tick(tick.minute)
            return
        self._last_tick_failed = code != 0 or not tick.has_loaded
        # Any other failure has printed its own cause.
        if code < 0:
            self._warn(f"The tick of {tick.minute:%H:%M} UTC was killed by signal {-code}.")
        elif not tick.has_loaded:
            self._warn(f"The tick of {tick.minute:%H:%M} UTC ended before it had loaded the app.")
        # The end of one that hung is our own doing.
        if not tick.has_loaded and tick.minutes_begun < _KILL_AFTER:
            problem = describe_end(code, tick.printed)
            self._note_failure(tick.minute, problem, is_outage=not tick.is_overtaken)
