"""A parameter, and reading its value from what was typed, sent as JSON or passed in Python."""

import json
import math
from collections.abc import Callable, Iterable
from datetime import date, datetime
from decimal import Decimal
from enum import Enum
from os import PathLike
from pathlib import Path
from typing import Any, Literal, NamedTuple
from uuid import UUID

import click

Kind = Literal["text", "integer", "number", "flag", "choice", "date", "datetime", "json"]


class ValueType(NamedTuple):
    kind: Kind
    # Completes "It must be".
    expected: str
    # Returns what the task gets, or raises. It also takes what `as_json` makes of that.
    read: Callable[[Any], Any]
    choices: tuple[str, ...] = ()


class Parameter(NamedTuple):
    name: str
    type: ValueType
    # As JSON has it. None if there is none, or if it is not known or is hidden.
    default: Any = None
    is_required: bool = False
    is_list: bool = False
    takes_none: bool = False
    is_hidden: bool = False
    help: str | None = None
    # Its other names, such as those of its option without the dashes.
    aliases: tuple[str, ...] = ()
    # Where the definition passes it, if that is by position.
    position: int | None = None
    # The app's own check of one value, such as a range. It raises click.BadParameter.
    check: Callable[[Any], object] | None = None

    def read(self, value: Any) -> Any:
        is_blank = value == "" and self.type.kind != "text"
        if self.takes_none and (value is None or is_blank):
            return None
        if self.is_list:
            return [*map(self.type.read, value if isinstance(value, list | tuple) else [value])]
        return self.type.read(value)


def as_json(value: Any) -> Any:
    if isinstance(value, Enum):
        return value.value if isinstance(value.value, str | int) else value.name
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, list | tuple):
        return [*map(as_json, value)]
    return str(value) if isinstance(value, Decimal | UUID | PathLike) else value


def plain_name(typed: str) -> str:
    """`--dry-run` is `dry_run`."""
    return typed.strip().lstrip("-").replace("-", "_")


def as_text(value: Any) -> str:
    """As it would be typed."""
    plain = as_json(value)
    return plain if isinstance(plain, str) else json.dumps(plain, ensure_ascii=False)


def one_of(options: Iterable[Any]) -> ValueType:
    by_text = {as_text(option): option for option in options}
    by_name = {each.name: each for each in by_text.values() if isinstance(each, Enum)}
    known = by_name | by_text

    def read(value: Any) -> Any:
        text = as_text(value)
        return known[text if text in known else text.strip()]

    return ValueType("choice", f"one of {', '.join(by_text)}", read, tuple(by_text))


def _taking(*types: type) -> Callable[[Any], Any]:
    def read(value: Any) -> Any:
        # In Python, True is a number and a datetime is a date.
        is_subtype = isinstance(value, bool | datetime) and type(value) not in types
        if not isinstance(value, types) or (is_subtype and datetime not in types):
            raise TypeError
        return value

    return read


def _from_text(wanted: type, parse: Callable[[str], Any], *others: type) -> Callable[[Any], Any]:
    accept = _taking(wanted, *others)

    def read(value: Any) -> Any:
        if not isinstance(value, str) and isinstance(accept(value), wanted):
            return _finite(value)
        return _finite(parse(str(value).strip()))

    return read


def _finite(value: Any) -> Any:
    if isinstance(value, float | Decimal) and not math.isfinite(value):
        raise ValueError
    return value


def _as_in_json(value: Any) -> Any:
    """What the task would get back from the database has to be what was passed."""
    if json.loads(json.dumps(value, allow_nan=False)) != value:
        raise TypeError
    return value


def json_of(container: type) -> ValueType:
    def read(value: Any) -> Any:
        return _as_in_json(_taking(container)(json.loads(value) if type(value) is str else value))

    return ValueType("json", "a JSON object" if container is dict else "a JSON array", read)


def _flag(text: str) -> bool:
    if not text:
        raise ValueError
    return bool(click.BOOL.convert(text, None, None))


UNTYPED = ValueType("text", "a value that JSON can hold, or be annotated", _as_in_json)
BY_CLASS: dict[type, ValueType] = {
    str: ValueType("text", "text", _taking(str)),
    int: ValueType("integer", "a whole number", _from_text(int, int)),
    float: ValueType("number", "a number", _from_text(float, float, int)),
    Decimal: ValueType("number", "a number", _from_text(Decimal, Decimal, int, float)),
    bool: ValueType("flag", "true or false", _from_text(bool, _flag)),
    date: ValueType("date", "a date such as 2027-03-14", _from_text(date, date.fromisoformat)),
    datetime: ValueType(
        "datetime",
        "a date and time such as 2027-03-14T09:30",
        _from_text(datetime, datetime.fromisoformat, date),
    ),
    UUID: ValueType("text", "a UUID", _from_text(UUID, UUID)),
    Path: ValueType("text", "a path", Path),
}
