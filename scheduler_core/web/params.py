"""Reading parameters from a query, a form or JSON, with a 400 error that names what is wrong."""

import json
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any, Generic, TypeVar

from flask import request
from werkzeug.exceptions import ClientDisconnected, RequestEntityTooLarge
from werkzeug.wsgi import LimitedStream, get_input_stream

from scheduler_core.actions.requests import RunOptions
from scheduler_core.status.task_filter import FILTERS, ORDERS, Selection
from scheduler_core.timing.durations import parse_duration
from scheduler_core.timing.instants import Period, parse_coming, parse_period
from scheduler_core.web.context import current
from scheduler_core.web.errors import RequestError

T = TypeVar("T")
LARGEST_ID = 2**63 - 1
_LONGEST_TEXT = 1000


def read_body(largest: int, what: str) -> None:
    """Read a POST's body into the request, or refuse it as too large.

    `request.max_content_length` will not do: Flask 3.0 cannot set it, and a chunked body that
    is longer is cut short in silence.
    """
    if request.method != "POST":
        return
    try:
        if (request.content_length or 0) > largest:
            raise RequestEntityTooLarge
        # A hook of the host may have opened the stream. If none has, its own limit is not for us.
        stream = vars(request).get("stream") or get_input_stream(request.environ)
        vars(request)["stream"] = LimitedStream(stream, largest + 1, is_max=True)
        if len(request.get_data()) > largest:
            raise RequestEntityTooLarge
        if not current.is_api:
            # Parsing a form can run into a limit of the host's.
            _values()
    except RequestEntityTooLarge:
        raise RequestError(413, f"{what} can hold {largest // 1024} KiB at most.") from None
    except ClientDisconnected as error:
        raise RequestError(400, str(error.description)) from None


def refuse_others(accepted: Collection[str]) -> None:
    """A misspelt "duration" must not pause the schedule for good."""
    if unknown := next((key for key in _values() if key not in accepted), None):
        takes = ", ".join(accepted) or "none"
        raise RequestError(400, f"There is no parameter {unknown[:100]!r}; this takes {takes}.")


def optional(key: str) -> str | None:
    value = _values().get(key)
    if value is None or (isinstance(value, str) and len(value) <= _LONGEST_TEXT):
        return value
    raise RequestError(400, f"{key!r} must be text of {_LONGEST_TEXT:,} characters at most.")


def text(key: str) -> str:
    return optional(key) or ""


def required(key: str) -> str:
    if not (value := text(key)):
        raise RequestError(400, f"{key!r} is missing.")
    return value


def choice(key: str, among: Collection[str], default: str | None = None) -> str:
    """With no default, one must be chosen."""
    value = text(key) or default or ""
    if value != default and value not in among:
        given = f", not {value!r}" if value else ""
        raise RequestError(400, f"{key!r} must be one of {', '.join(among)}{given}.")
    return value


def number(key: str, least: int = 0, most: int = LARGEST_ID) -> int | None:
    if (value := _values().get(key)) is None:
        return None
    digits = str(value)
    if not (digits.isdecimal() and len(digits) < 20 and least <= int(digits) <= most):
        raise RequestError(400, f"{key!r} must be a whole number from {least} to {most}.")
    return int(digits)


def limit() -> int:
    """How many rows the API lists."""
    return number("limit", 1, 1000) or 50


def flag(key: str) -> bool:
    value = _values().get(key, False)
    if not (isinstance(value, bool) or value in ("true", "false")):
        raise RequestError(400, f"{key!r} must be true or false.")
    return value in (True, "true")


def duration(key: str) -> timedelta | None:
    value = optional(key)
    try:
        return None if value is None else parse_duration(value.strip())
    except ValueError as error:
        raise _unreadable(key, error) from None


def instant(key: str) -> datetime | None:
    return found.first if (found := period(key)) else None


def period(key: str) -> Period | None:
    value = optional(key)
    try:
        return parse_period(value.strip(), current.zone, current.now) if value else None
    except (ValueError, OverflowError) as error:
        raise _unreadable(key, error) from None


def required_period(key: str) -> Period:
    if (found := period(key)) is None:
        raise RequestError(400, f"{key!r} is missing.")
    return found


def coming(key: str) -> datetime:
    """A time at which to do something."""
    try:
        return parse_coming(required(key), current.zone, current.now)
    except (ValueError, OverflowError) as error:
        raise _unreadable(key, error) from None


def json_object(key: str) -> dict[str, Any]:
    if not isinstance(value := _values().get(key), dict | None):
        raise RequestError(400, f"{key!r} must be a JSON object.")
    return value or {}


def run_options(values: Mapping[str, Any]) -> RunOptions:
    """What a test-run is asked for, with these values for the task's parameters."""
    return RunOptions(period("slot"), values, number("again", least=1), flag("ignore_dependencies"))


def time_problem(key: str) -> str | None:
    """For a page that shows it beside the field, as a typing error should not cost the page."""
    try:
        period(key)
    except RequestError as error:
        return str(error)
    return None


def selection() -> Selection:
    """Which tasks a page lists, and in which order."""
    order = choice("sort", ORDERS, "problems")
    return Selection(text("q"), choice("show", FILTERS, ""), text("tag"), order)


class Paged(Generic[T]):
    """The part of a list that the query's `page` asks for, or the last part."""

    def __init__(self, everything: Sequence[T], size: int) -> None:
        self.total = len(everything)
        self.last = max(1, -(-self.total // size))
        self.number = min(number("page") or 1, self.last)
        self.skipped = (self.number - 1) * size
        self.items = everything[self.skipped : self.skipped + size]


def _unreadable(key: str, error: Exception) -> RequestError:
    # A page shows the error beside the field, so only the API names it.
    return RequestError(400, f"{key!r}: {error}." if current.is_api else f"{error}.")


def _values() -> dict[str, Any]:
    if current.parameters is None:
        is_post = request.method == "POST"
        if current.is_api:
            current.parameters = request.args.to_dict() | (_json_body() if is_post else {})
        else:
            # A browser also sends the fields that were left blank.
            fields = request.form if is_post else request.args
            current.parameters = {key: value for key, value in fields.items() if value.strip()}
    return current.parameters


def _json_body() -> dict[str, Any]:
    """Whatever its content type says: `curl -d` calls JSON a form."""
    data = request.get_data()
    try:
        # A hook of the host that looked at the form has used the body up.
        was_read = not data and (request.content_length or request.form)
        found = None if was_read else json.loads(data or b"{}")
    except (ValueError, RecursionError):
        found = None
    if not isinstance(found, dict):
        raise RequestError(400, "The body must be a JSON object, sent as application/json.")
    return found
