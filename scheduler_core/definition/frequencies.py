"""The builder methods that say how often a task runs."""

import sys
from typing import Self

from scheduler_core.definition.chain import ChainBase, checked_timing
from scheduler_core.definition.timing_terms import MIDNIGHT, NO_HOUR, SECOND, Frequency, Values
from scheduler_core.definition.validation import FieldValues, cron_field, weekday_numbers
from scheduler_core.definition.weekday_constants import constants_to_names
from scheduler_core.timing.fields import DAY, HOUR, MINUTE, MONTH, WEEKDAY
from scheduler_core.timing.times_of_day import TimeOfDay, parse_time_of_day

_FIRST = (*MIDNIGHT, (DAY, "1"))
_QUARTERS = (MONTH, "1-12/3")


class Frequencies(ChainBase):
    __slots__ = ()

    def cron(self, expression: str) -> Self:
        """Run on a five-field cron expression, or a macro such as `@daily`."""
        return self._add_timing(str(expression))

    def on_demand(self) -> Self:
        """Never be due: run only when someone asks."""
        return self._add_timing(Frequency("on_demand", "never", ((HOUR, NO_HOUR),)))

    def every_second(self) -> Self:
        """Run every second."""
        return self._seconds("every_second", 1)

    def every_two_seconds(self) -> Self:
        """Run every two seconds."""
        return self._seconds("every_two_seconds", 2)

    def every_five_seconds(self) -> Self:
        """Run every five seconds."""
        return self._seconds("every_five_seconds", 5)

    def every_ten_seconds(self) -> Self:
        """Run every ten seconds."""
        return self._seconds("every_ten_seconds", 10)

    def every_fifteen_seconds(self) -> Self:
        """Run every fifteen seconds."""
        return self._seconds("every_fifteen_seconds", 15)

    def every_twenty_seconds(self) -> Self:
        """Run every twenty seconds."""
        return self._seconds("every_twenty_seconds", 20)

    def every_thirty_seconds(self) -> Self:
        """Run every thirty seconds."""
        return self._seconds("every_thirty_seconds", 30)

    def every_minute(self) -> Self:
        """Run every minute."""
        return self._minutes("every_minute", "*")

    def every_two_minutes(self) -> Self:
        """Run every two minutes."""
        return self._minutes("every_two_minutes", "*/2")

    def every_three_minutes(self) -> Self:
        """Run every three minutes."""
        return self._minutes("every_three_minutes", "*/3")

    def every_four_minutes(self) -> Self:
        """Run every four minutes."""
        return self._minutes("every_four_minutes", "*/4")

    def every_five_minutes(self) -> Self:
        """Run every five minutes."""
        return self._minutes("every_five_minutes", "*/5")

    def every_ten_minutes(self) -> Self:
        """Run every ten minutes."""
        return self._minutes("every_ten_minutes", "*/10")

    def every_fifteen_minutes(self) -> Self:
        """Run every fifteen minutes."""
        return self._minutes("every_fifteen_minutes", "*/15")

    def every_thirty_minutes(self) -> Self:
        """Run every thirty minutes."""
        return self._minutes("every_thirty_minutes", "*/30")

    def hourly(self) -> Self:
        """Run every hour, on the hour."""
        return self._add_timing(Frequency("hourly", "hours *", ((HOUR, "*"),), ((MINUTE, "0"),)))

    @checked_timing
    def hourly_at(self, offset: FieldValues) -> Self:
        """Run every hour, at this minute or these minutes past it."""
        return self._hours("hourly_at", "*", offset)

    @checked_timing
    def every_odd_hour(self, minutes: FieldValues = 0) -> Self:
        """Run at 01:00, 03:00 and so on, or this many minutes past."""
        return self._hours("every_odd_hour", "1-23/2", minutes)

    @checked_timing
    def every_two_hours(self, minutes: FieldValues = 0) -> Self:
        """Run every two hours from midnight, at this many minutes past."""
        return self._hours("every_two_hours", "*/2", minutes)

    @checked_timing
    def every_three_hours(self, minutes: FieldValues = 0) -> Self:
        """Run every three hours from midnight, at this many minutes past."""
        return self._hours("every_three_hours", "*/3", minutes)

    @checked_timing
    def every_four_hours(self, minutes: FieldValues = 0) -> Self:
        """Run every four hours from midnight, at this many minutes past."""
        return self._hours("every_four_hours", "*/4", minutes)

    @checked_timing
    def every_six_hours(self, minutes: FieldValues = 0) -> Self:
        """Run every six hours from midnight, at this many minutes past."""
        return self._hours("every_six_hours", "*/6", minutes)

    def daily(self) -> Self:
        """Run every day, at midnight unless `at` says otherwise."""
        return self._add_timing(Frequency("daily", "day", (), MIDNIGHT))

    @checked_timing
    def daily_at(self, time: TimeOfDay) -> Self:
        """Run every day at this time."""
        return self._add_timing(Frequency("daily_at", None, _time_values(time)))

    @checked_timing
    def at(self, time: TimeOfDay) -> Self:
        """Set the time of day; with no other frequency, run daily."""
        return self._add_timing(Frequency("at", None, _time_values(time), adjusts=True))

    @checked_timing
    def twice_daily(self, first: TimeOfDay = 1, second: TimeOfDay = 13) -> Self:
        """Run every day at these two hours."""
        return self._add_timing(Frequency("twice_daily", None, _twice(first, second, None)))

    @checked_timing
    def twice_daily_at(
        self, first: TimeOfDay = 1, second: TimeOfDay = 13, offset: int | None = None
    ) -> Self:
        """Run every day at `offset` minutes past these two hours."""
        return self._add_timing(Frequency("twice_daily_at", None, _twice(first, second, offset)))

    def weekly(self) -> Self:
        """Run every week, on Sunday at midnight unless told otherwise."""
        return self._add_timing(Frequency("weekly", "week", (), (*MIDNIGHT, (WEEKDAY, "0"))))

    @checked_timing
    def weekly_on(self, day: FieldValues, time: TimeOfDay | None = None) -> Self:
        """Run every week on this day or these days: names, or 0 (Sunday) to 7 (Sunday)."""
        weekdays = weekday_numbers(*constants_to_names("weekly_on", (day,), sys._getframe(2)))
        return self._add_timing(
            Frequency("weekly_on", "week", _time_if_any(time), MIDNIGHT, weekdays)
        )

    def monthly(self) -> Self:
        """Run on the first of every month."""
        return self._add_timing(Frequency("monthly", "month", (), _FIRST))

    @checked_timing
    def monthly_on(self, day: FieldValues = 1, time: TimeOfDay | None = None) -> Self:
        """Run on this day of every month that has it."""
        return self._dates("monthly_on", "month", time, (DAY, cron_field(DAY, day)))

    @checked_timing
    def twice_monthly(
        self, first: int | str = 1, second: int | str = 16, time: TimeOfDay | None = None
    ) -> Self:
        """Run on these two days of every month."""
        if cron_field(DAY, first) == cron_field(DAY, second):
            raise ValueError("both days are the same; give two, or use monthly_on()")
        return self._dates("twice_monthly", "month", time, (DAY, cron_field(DAY, first, second)))

    @checked_timing
    def days_of_month(self, *days: FieldValues) -> Self:
        """Run on these days of the month, at midnight unless told otherwise."""
        return self._dates("days_of_month", None, None, (DAY, cron_field(DAY, *days)))

    @checked_timing
    def last_day_of_month(self, time: TimeOfDay | None = None) -> Self:
        """Run on the last day of every month; with `quarterly` or `yearly`, of that period."""
        return self._dates("last_day_of_month", None, time, (DAY, "L"))

    def quarterly(self) -> Self:
        """Run on the first of January, April, July and October."""
        return self._add_timing(Frequency("quarterly", "quarter", (_QUARTERS,), _FIRST))

    @checked_timing
    def quarterly_on(self, day: FieldValues = 1, time: TimeOfDay | None = None) -> Self:
        """Run on this day of January, April, July and October."""
        return self._dates("quarterly_on", "quarter", time, (DAY, cron_field(DAY, day)), _QUARTERS)

    def yearly(self) -> Self:
        """Run on the first of January."""
        return self._add_timing(Frequency("yearly", "year", (), (*_FIRST, (MONTH, "1"))))

    @checked_timing
    def yearly_on(
        self, month: FieldValues = 1, day: FieldValues = 1, time: TimeOfDay | None = None
    ) -> Self:
        """Run every year in this month, on this day."""
        date = (MONTH, cron_field(MONTH, month)), (DAY, cron_field(DAY, day))
        return self._dates("yearly_on", "year", time, *date)

    def _seconds(self, method: str, seconds: int) -> Self:
        explicit = ((SECOND, str(seconds)), (MINUTE, "*"), (HOUR, "*"))
        return self._add_timing(Frequency(method, method, explicit))

    def _minutes(self, method: str, minutes: str) -> Self:
        return self._add_timing(Frequency(method, method, ((MINUTE, minutes), (HOUR, "*"))))

    def _hours(self, method: str, hours: str, minutes: FieldValues) -> Self:
        explicit = ((MINUTE, cron_field(MINUTE, minutes)), (HOUR, hours))
        return self._add_timing(Frequency(method, f"hours {hours}", explicit))

    def _dates(
        self, method: str, period: str | None, time: TimeOfDay | None, *date: tuple[int, str]
    ) -> Self:
        return self._add_timing(Frequency(method, period, date + _time_if_any(time), MIDNIGHT))


def _time_if_any(value: TimeOfDay | None) -> Values:
    return () if value is None else _time_values(value)


def _time_values(value: TimeOfDay) -> Values:
    time = parse_time_of_day(value)
    if time.second:
        raise ValueError(f'tasks start on the minute; write "{time:%H:%M}"')
    return (MINUTE, str(time.minute)), (HOUR, str(time.hour))


def _twice(first: TimeOfDay, second: TimeOfDay, offset: int | None) -> Values:
    times = [dict(_time_values(value)) for value in (first, second)]
    if times[0] == times[1]:
        raise ValueError(
            "both times are the same; give two on the 24-hour clock, or use daily_at()"
        )
    minutes = {time[MINUTE] for time in times}
    if offset is not None:
        minutes = (minutes - {"0"}) | {cron_field(MINUTE, offset)}
    if len(minutes) > 1:
        raise ValueError("both times must be the same minutes past the hour; use two tasks")
    return (MINUTE, minutes.pop()), (HOUR, cron_field(HOUR, [time[HOUR] for time in times]))
