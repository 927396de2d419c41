"""A timetable in plain words."""

from functools import lru_cache

from scheduler_core.timing.timetable import Timetable


def describe(timetable: Timetable) -> str:
    """For example "Every 5 minutes, Monday through Friday, between 08:00 and 18:00"."""
    words = _describe_expression(timetable.expression)
    if seconds := timetable.every_seconds:
        pace = "Every second" if seconds == 1 else f"Every {seconds} seconds"
        if timetable.expression.startswith("* "):
            words = pace + words.removeprefix("Every minute")
        else:
            words = f"{pace} for a minute, {words[0].lower()}{words[1:]}"
    return ", ".join([words, *map(str, timetable.windows)])


@lru_cache(maxsize=16384)
def _describe_expression(expression: str) -> str:
    from cron_descriptor import Options, get_description  # type: ignore[import-untyped]

    options = Options(use_24hour_time_format=True, locale_code="en_US")
    return str(get_description(expression, options))
