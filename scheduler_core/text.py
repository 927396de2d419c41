"""Helpers for messages: a time, a count, a list of names, a search, and hiding secrets."""

from collections.abc import Collection, Iterable
from datetime import datetime, tzinfo
from itertools import islice

_MAX_LISTED = 3
# Anything shorter, such as "1" or "-f", would be found in ordinary words.
MIN_SECRET_LENGTH = 4


def moment(instant: datetime, zone: tzinfo) -> str:
    local = instant.astimezone(zone)
    return f"{local:%Y-%m-%d %H:%M}{f':{local:%S}' if local.second else ''} {local:%Z}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Collection[str]) -> str:
    """Such as "a, b, c and 4 more"."""
    *first, last = islice(names, _MAX_LISTED)
    if len(names) > _MAX_LISTED:
        first, last = [*first, last], f"{len(names) - _MAX_LISTED:,} more"
    return f"{', '.join(first)} and {last}" if first else last


def has_words(text: str, typed: str) -> bool:
    """How every search by name matches: each word is a part of the text, in any case."""
    return all(map(text.casefold().__contains__, typed.casefold().split()))


def message_of(error: BaseException) -> str:
    """An app's own exception may fail to print."""
    try:
        return str(error)
    except Exception:
        return ""


def hide_secrets(text: str, secrets: Iterable[str]) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= MIN_SECRET_LENGTH:
            text = text.replace(secret, "…")
    return text
