"""Reading values from a query or a form, with an error that names what is wrong."""

from collections.abc import Collection, Sequence
from datetime import datetime, timedelta
from typing import Generic, TypeVar

from flask import request

from scheduler_core.errors import SchedulerError
from scheduler_core.status.task_filter import FILTERS, ORDERS, Selection
from scheduler_core.timing.durations import parse_duration
from scheduler_core.timing.instants import parse_instant
from scheduler_core.web.visit import Visit, htmx

T = TypeVar("T")
_LONGEST_TEXT = 1000


class BadInputError(SchedulerError):
    """A value in a query or a form cannot be used."""


def text(field: str) -> str:
    value = (request.form if request.method == "POST" else request.args).get(field, "")
    if len(value) > _LONGEST_TEXT:
        raise BadInputError(f"{field!r} can be {_LONGEST_TEXT:,} characters long at most.")
    return value


def choice(field: str, among: Collection[str], default: str = "") -> str:
    value = text(field) or default
    if value != default and value not in among:
        raise BadInputError(f"{field!r} must be one of {', '.join(among)}, not {value!r}.")
    return value


def number(field: str) -> int | None:
    value = text(field)
    if value and not (value.isdecimal() and len(value) <= 18):
        raise BadInputError(f"{field!r} must be a whole number, not {value!r}.")
    return int(value) if value else None


def duration(field: str) -> timedelta | None:
    value = text(field).strip()
    try:
        return parse_duration(value) if value else None
    except ValueError as error:
        raise BadInputError(f"{error}.") from None


def instant(visit: Visit, field: str) -> datetime | None:
    value = text(field).strip()
    try:
        return parse_instant(value, visit.engine.settings.zone, visit.now) if value else None
    except (ValueError, OverflowError) as error:
        raise BadInputError(f"{error}.") from None


def is_refresh() -> bool:
    """Whether an open page is asking for itself again."""
    return bool(htmx) and htmx.target == "page"


def selection(default_order: str) -> Selection:
    order = choice("sort", ORDERS, default_order)
    return Selection(text("q"), choice("show", FILTERS), text("tag"), order)


class Paged(Generic[T]):
    """The part of a list that the query's `page` asks for, or the last part."""

    def __init__(self, everything: Sequence[T], size: int) -> None:
        self.total = len(everything)
        self.last = max(1, -(-self.total // size))
        self.number = min(max(number("page") or 1, 1), self.last)
        self.skipped = (self.number - 1) * size
        self.items = everything[self.skipped : self.skipped + size]
