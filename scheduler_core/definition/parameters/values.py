"""Checking the values that a request gives to a task's parameters."""

import json
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import click

from scheduler_core.definition.masking import MASK, mask
from scheduler_core.definition.parameter_types import Parameter, as_json, as_text, plain_name
from scheduler_core.definition.task import Task
from scheduler_core.errors import InputError

_MOST_BYTES = 8 * 1024
# MariaDB takes JSON of up to 31 levels.
_DEEPEST = 20
_LONGEST_QUOTED = 60
_UNREADABLE = (LookupError, TypeError, ValueError, ArithmeticError, click.BadParameter)


class Params(NamedTuple):
    """As JSON has them. Each field is a column, and is None if it would be empty."""

    # With a mask in place of each hidden value.
    params: dict[str, Any] | None = None
    hidden_params: dict[str, Any] | None = None


def check_params(
    task: Task, given: Mapping[str, Any] | None, also_hidden: Collection[str] = ()
) -> Params:
    """For a new request. Raises InputError, which names the parameter."""
    values = read_params(task, given or {})
    for parameter in task.parameters:
        if parameter.name in values:
            _run_check(parameter, values[parameter.name])
        elif parameter.is_required:
            raise InputError(f"{task.name} needs the parameter {parameter.name}.")
    if not values:
        return Params()
    stored = {name: as_json(value) for name, value in values.items()}
    _check_size(stored)
    secret = {*also_hidden, *(each.name for each in task.parameters if each.is_hidden)}
    # Such as a URL with a password in it.
    secret |= {name for name, value in stored.items() if _holds_secret(as_text(value))}
    hidden = {name: value for name, value in stored.items() if name in secret}
    return Params(stored | dict.fromkeys(hidden, MASK), hidden or None)


def read_params(task: Task, given: Mapping[str, Any]) -> dict[str, Any]:
    """The values as the task gets them. Raises InputError."""
    if not isinstance(given, Mapping):
        raise InputError(f"params must map names to values, not be a {type(given).__name__}.")
    values = {}
    for name, value in given.items():
        parameter = find_parameter(task, name)
        try:
            values[parameter.name] = parameter.read(value)
        except (*_UNREADABLE, RecursionError):
            many = "a list, given one item at a time, each " if parameter.is_list else ""
            quoted = "" if parameter.is_hidden else f", not {_shortened(repr(value))}"
            raise InputError(
                f"The parameter {parameter.name} must be {many}{parameter.type.expected}{quoted}."
            ) from None
    return values


def find_parameter(task: Task, name: object) -> Parameter:
    """An option may be named as it is typed: `--dry-run` is `dry_run`."""
    plain = plain_name(str(name))
    by_alias = {alias: each for each in task.parameters for alias in each.aliases}
    by_name = by_alias | {each.name: each for each in task.parameters}
    if parameter := by_name.get(str(name)) or by_name.get(plain):
        return parameter
    takes = ", ".join(each.name for each in task.parameters) or "none"
    raise InputError(f"{task.name} has no parameter {_shortened(repr(name))}; it takes {takes}.")


def params_from_pairs(task: Task, pairs: Iterable[tuple[str, str]]) -> dict[str, Any]:
    """From a command line or a form, where a list is its name given several times."""
    given: dict[str, Any] = {}
    for name, text in pairs:
        parameter = find_parameter(task, name)
        if parameter.is_list:
            given.setdefault(parameter.name, []).extend(_items(text))
        elif given.setdefault(parameter.name, text) != text:
            raise InputError(f"The parameter {parameter.name} is given twice; it takes one value.")
    return given


def describe_params(params: Mapping[str, Any] | None) -> str:
    """Such as "region=us, dry_run=true"."""
    return ", ".join(f"{name}={as_text(value)}" for name, value in (params or {}).items())


def _items(text: str) -> list[Any]:
    """One item of a list, none if it is empty, or a JSON array of them."""
    with suppress(ValueError, RecursionError):
        if isinstance(items := json.loads(text), list):
            return items
    return [text] if text else []


def _run_check(parameter: Parameter, value: Any) -> None:
    try:
        for each in value if parameter.is_list else [value]:
            parameter.check and parameter.check(each)
    except _UNREADABLE as error:
        # The message quotes the value.
        cause = "" if parameter.is_hidden else f": {_shortened(str(error), 300).rstrip('.')}"
        raise InputError(f"The parameter {parameter.name} is not valid{cause}.") from None


def _check_size(stored: Mapping[str, Any]) -> None:
    left = _MOST_BYTES
    for name, value in stored.items():
        try:
            left -= len(json.dumps(value, ensure_ascii=False).encode())
        except UnicodeError:
            raise InputError(f"The parameter {name} is not valid Unicode text.") from None
        if _is_deeper(value, _DEEPEST):
            raise InputError(f"The parameter {name} is nested more than {_DEEPEST} deep.")
        if left < 0:
            raise InputError(
                f"The parameter {name} is too long: all of them get {_MOST_BYTES // 1024} KiB."
            )


def _holds_secret(text: str) -> bool:
    return (":" in text or "=" in text) and mask(text) != text


def _is_deeper(value: Any, levels: int) -> bool:
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return any(not levels or _is_deeper(each, levels - 1) for each in items)


def _shortened(text: str, longest: int = _LONGEST_QUOTED) -> str:
    return text if len(text) <= longest else f"{text[:longest]}…"
