"""Checks for the arguments of builder methods. Messages never repeat what may be a secret."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from datetime import timedelta
from enum import Enum
from typing import Any
from urllib.parse import urlsplit

from scheduler_core.definition.task import MAX_NAME_LENGTH
from scheduler_core.timing.durations import parse_duration
from scheduler_core.timing.fields import (
    FIELDS,
    WEEKDAY,
    WEEKDAY_NAMES,
    field_values,
    normalize_field,
)

Duration = timedelta | str
Path = str | os.PathLike[str]
# A number, a name such as "Mon", a piece of cron such as "1-5", or several of those.
FieldValues = int | str | Iterable[int | str]
Texts = str | Iterable[str]

# Not str.isprintable(), which also refuses the joiners that Persian and emoji are written with.
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


def flatten(values: Iterable[object]) -> Iterator[object]:
    """Take f(a, b) and f([a, b]) alike."""
    for value in values:
        if isinstance(value, Iterable) and not isinstance(value, str | bytes | os.PathLike):
            yield from value
        else:
            yield value


def cron_field(position: int, *values: object) -> str:
    items = [_field_item(position, value) for value in flatten(values)]
    if not items:
        raise ValueError(f"give at least one {FIELDS[position].label}")
    return normalize_field(position, ",".join(items))


def _field_item(position: int, value: object) -> str:
    # Python counts Monday as 0, which is cron's Sunday: go by the name of such a constant.
    if isinstance(value, Enum) and (FIELDS[position].names or value.name.lower() in WEEKDAY_NAMES):
        return value.name
    if type(value).__name__ == "weekday" and type(value).__module__.startswith("dateutil."):
        rule: Any = value
        counted = "" if not rule.n else "L" if rule.n == -1 else f"#{rule.n}"
        return WEEKDAY_NAMES[(rule.weekday + 1) % 7][:3] + counted
    return str(value)


def weekday_numbers(*values: object) -> frozenset[int]:
    field = cron_field(WEEKDAY, *values)
    if "#" in field or "L" in field:
        raise ValueError(f'a counted weekday needs an expression: cron("0 0 * * {field}")')
    return frozenset(field_values(WEEKDAY, field))


def positive_duration(value: Duration) -> timedelta:
    duration = parse_duration(value)
    if not duration:
        raise ValueError("the duration must be more than zero")
    return duration


def text(value: object, what: str) -> str:
    if not isinstance(value, str):
        raise ValueError(f"{what} must be text, not {type(value).__name__}")
    if not value.strip():
        raise ValueError(f"{what} is empty")
    return value.strip()


def label(value: object, what: str) -> str:
    """Short text on one line, such as a tag."""
    stripped = text(value, what)
    if _CONTROL.search(stripped):
        raise ValueError(f"{what} holds a line break or another control character; remove it")
    if len(stripped) > MAX_NAME_LENGTH:
        raise ValueError(f"{what} is over {MAX_NAME_LENGTH} characters long; shorten it")
    return stripped


def labels(values: Iterable[object], what: str) -> list[str]:
    """At least one label, from separate arguments, lists or text with commas."""
    parts = [part for value in flatten(values) for part in text(value, what).split(",")]
    if not (found := [label(part, what) for part in parts if part.strip()]):
        raise ValueError(f"{what} is missing")
    return found


def on_one_line(value: str) -> str:
    """Text that any database and terminal can take."""
    return value if value.isprintable() else " ".join(_CONTROL.sub(" ", value).split())


def os_text(value: object, what: str) -> str:
    """Text for the operating system: an argument, a path or a variable's value."""
    if isinstance(value, bytes | os.PathLike):
        value = os.fsdecode(value)
    elif isinstance(value, int | float):
        value = str(value)
    if not isinstance(value, str):
        raise ValueError(f"{what} must be text, a path or a number, not {type(value).__name__}")
    if "\0" in value:
        raise ValueError(f"{what} holds a NUL character; remove it")
    return value


def path(value: Path) -> str:
    if not (found := os_text(value, "the path")).strip():
        raise ValueError("the path is empty")
    return os.path.expanduser(found)


def function(value: Callable[..., Any]) -> Callable[..., Any]:
    if not callable(value):
        raise ValueError(
            f"it takes a function, not {type(value).__name__}; pass it without calling it"
        )
    return value


def mail_addresses(values: Iterable[Texts]) -> tuple[str, ...]:
    addresses = labels(values, "an address")
    for address in addresses:
        if not re.fullmatch(r"[^\s@<>:/]+@[^\s@<>:/]+|[^<>@]*<[^\s@<>]+@[^\s@<>]+>", address):
            raise ValueError("an address is not of the form ops@example.com")
    return tuple(dict.fromkeys(addresses))


def web_url(value: object) -> str:
    url = text(value, "the URL")
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid or " " in url or not url.isprintable():
        raise ValueError("the URL must be http:// or https:// and a host, with no blanks")
    return url


def apprise_urls(values: Iterable[Texts]) -> list[str]:
    urls = [text(value, "the URL") for value in flatten(values)]
    if not urls or not all(re.match(r"\w+://", url) for url in urls):
        raise ValueError("it takes Apprise URLs, such as slack://… or mailto://…")
    return urls
