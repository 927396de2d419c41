"""The builder methods that limit when a task runs: weekdays, windows and conditions."""

import sys
from collections.abc import Callable, Iterable
from datetime import tzinfo
from typing import Literal, Self

from scheduler_core.definition import validation
from scheduler_core.definition.chain import ChainBase, checked, checked_timing
from scheduler_core.definition.task import Condition
from scheduler_core.definition.timing_terms import Frequency
from scheduler_core.definition.validation import FieldValues, Texts
from scheduler_core.definition.weekday_constants import constants_to_names
from scheduler_core.timing.times_of_day import TimeOfDay, parse_window
from scheduler_core.timing.zones import find_zone


class Constraints(ChainBase):
    __slots__ = ()

    def weekdays(self) -> Self:
        """Run only from Monday to Friday."""
        return self._on("weekdays", range(1, 6))

    def weekends(self) -> Self:
        """Run only on Saturday and Sunday."""
        return self._on("weekends", (6, 0))

    def sundays(self) -> Self:
        """Run on Sundays; weekday methods add up."""
        return self._on("sundays", (0,))

    def mondays(self) -> Self:
        """Run on Mondays; weekday methods add up."""
        return self._on("mondays", (1,))

    def tuesdays(self) -> Self:
        """Run on Tuesdays; weekday methods add up."""
        return self._on("tuesdays", (2,))

    def wednesdays(self) -> Self:
        """Run on Wednesdays; weekday methods add up."""
        return self._on("wednesdays", (3,))

    def thursdays(self) -> Self:
        """Run on Thursdays; weekday methods add up."""
        return self._on("thursdays", (4,))

    def fridays(self) -> Self:
        """Run on Fridays; weekday methods add up."""
        return self._on("fridays", (5,))

    def saturdays(self) -> Self:
        """Run on Saturdays; weekday methods add up."""
        return self._on("saturdays", (6,))

    @checked_timing
    def days(self, *days: FieldValues) -> Self:
        """Run only on these weekdays: names, or 0 (Sunday) to 7 (Sunday)."""
        written = constants_to_names("days", days, sys._getframe(2))
        return self._on("days", validation.weekday_numbers(*written))

    @checked_timing
    def between(self, start: TimeOfDay, end: TimeOfDay) -> Self:
        """Run only between these times, both included; they may cross midnight."""
        return self._add_timing(parse_window(start, end, inside=True))

    @checked_timing
    def unless_between(self, start: TimeOfDay, end: TimeOfDay) -> Self:
        """Do not run between these times, both included; they may cross midnight."""
        return self._add_timing(parse_window(start, end, inside=False))

    def timezone(self, zone: str | tzinfo) -> Self:
        """Read the task's times in this zone, such as "Europe/Paris"."""
        try:
            key = find_zone(zone).key
        except ValueError as error:
            return self._mark_timing_invalid(f"timezone(): {error}")
        if self._settings.setdefault("timezone", key) != key:
            return self._mark_timing_invalid("timezone() is given two different values; keep one")
        return self

    @checked
    def environments(self, *names: Texts) -> Self:
        """Run only where SCHEDULE_ENVIRONMENT is one of these."""
        return self._add("environments", *validation.labels(names, "an environment"))

    @checked
    def when(self, test: bool | Callable[[], object]) -> Self:
        """Run only if this is true; a function is asked each time the task is due."""
        return self._condition("when", test)

    @checked
    def skip(self, test: bool | Callable[[], object]) -> Self:
        """Skip the slot if this is true; a function is asked each time the task is due."""
        return self._condition("skip", test)

    def even_in_maintenance_mode(self) -> Self:
        """Keep running after `flask schedule down`."""
        self._settings["even_in_maintenance_mode"] = True
        return self

    def even_when_paused(self) -> Self:
        """Keep running after `flask schedule pause`."""
        self._settings["even_when_paused"] = True
        return self

    def _on(self, method: str, weekdays: Iterable[int]) -> Self:
        return self._add_timing(Frequency(method, weekdays=frozenset(weekdays), adjusts=True))

    def _condition(
        self, method: Literal["when", "skip"], test: bool | Callable[[], object]
    ) -> Self:
        # Text is refused because "false" and "0" from the environment would count as true.
        if not isinstance(test, bool) and not callable(test):
            raise ValueError(f"it takes True, False or a function, not {type(test).__name__}")
        return self._add("conditions", Condition(method, test))
