"""What counts as a secret, and masking it in a default name or in the text of an error."""

import os
import re
import shlex
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any
from urllib.parse import quote, unquote, urlsplit

import click

from scheduler_core.definition.task import Task
from scheduler_core.text import MIN_SECRET_LENGTH

MASK = "***"

_SECRET_WORDS = "password|passwd|passphrase|secret|token|credentials?|apikey"
_KINDS_OF_KEY = "api|app|access|auth|client|encryption|licen[cs]e|master|private|secret|signing"
# How the name of an option or a parameter ends. Strict, since `--sort-key` tells tasks apart.
_SECRET_OPTION = rf"(?:{_SECRET_WORDS}|(?<![a-z])(?:pass|pwd?|auth)|(?:{_KINDS_OF_KEY})[-_]?key)"
_SECRET_SETTING = (
    rf"(?:{_SECRET_WORDS}|key|salt|dsn|webhook(?:_url)?|_pwd?|(?<![a-z])(?:pass|auth))"
    r"(?:s|_base|_fallbacks|_?\d+)?$|(?:password|secret)(?!.*_(?:file|path|dir|name|hash|url)$)"
)
# Any other `--…key`, or the user of a URL, is a secret only if it is this long.
_TOKEN_LENGTH = 16
_IN_URLS = (
    r"(://[^\s/:@]*:)(?!\d+/)\S+(?=@)",
    rf"(://)[\w.~%-]{{{_TOKEN_LENGTH},}}(?=@)",
    rf"([?&;](?:[\w.-]*(?:{_SECRET_OPTION}|signature)|key|sig)=)[^\s&;#'\"]+",
)
_QUOTED = r"""'[^'\n]*'|"[^"\n]*\""""
_IN_ANY_TEXT = (
    *_IN_URLS,
    rf"""({_SECRET_OPTION}(?:=|['"]: ))(?:{_QUOTED}|[^\s&;,'")}}]+)""",
    r"(authorization\W+(?:bearer|basic|token) |bearer (?=\S{12}))[\w.~+/=-]+",
    # As an error quotes a line or a list. A sentence about the option goes on with a verb.
    rf"(--(?:[\w-]*?){_SECRET_OPTION}(?: |', ))"
    rf"(?!(?:is|takes|counts|sets|must|holds|and|or)\b|--)(?:{_QUOTED}|[^\s']+)",
)
# A line that matches any pattern above has one of these.
_CLUES = ("://", "pass", "pw", "secret", "token", "credential", "key", "auth", "sig", "bearer")
# A word of a sentence, as in "invalid token: expired", has no digit.
_IN_A_HEADER = rf"({_SECRET_OPTION}: ?)(?=[^\s,;]*\d)[^\s,;'\")}}]{{6,}}"


def mask(text: str, secrets: Iterable[str] = ()) -> str:
    """The text without these values, and without whatever else looks like a secret."""
    found = {
        form
        for secret in set(secrets)
        if len(secret) >= MIN_SECRET_LENGTH
        for form in (secret, repr(secret)[1:-1], quote(secret, "", errors="replace"))
        if form in text
    }
    for secret in sorted(found, key=len, reverse=True):
        text = text.replace(secret, MASK)
    for pattern in (*_IN_ANY_TEXT, _IN_A_HEADER):
        text = re.sub(pattern, rf"\1{MASK}", text, flags=re.IGNORECASE)
    return text


def mask_words(words: Sequence[str], hidden: Collection[str] = ()) -> list[str]:
    """A command line without its secrets. `hidden` holds more options whose values are secret.

    It goes by the line alone, so that a name does not depend on a process's settings.
    """
    # Most lines are sorted out in one step, since every tick names every task.
    line = " ".join(words).lower()
    if not hidden and not any(map(line.__contains__, _CLUES)):
        return list(words)
    return [MASK.join(parts[::2]) for parts in _split_at_secrets(words, hidden)]


def program_of(target: object) -> str:
    """A command line without its arguments, of which any may be a secret."""
    try:
        words = shlex.split(target) if isinstance(target, str) else target
    except ValueError:
        words = ()
    # In a shell line, PASSWORD=... may come before the program.
    if not isinstance(words, tuple | list) or not words or "=" in str(words[0]):
        return "sh -c …"
    return os.path.basename(str(words[0])) + (" …" if len(words) > 1 else "")


def secret_options(command: click.Command) -> frozenset[str]:
    """Every way to write the command's options that take a secret."""
    return frozenset(
        spelling
        for each in command.params
        if getattr(each, "hide_input", False) or any(map(_is_secret, (each.name or "", *each.opts)))
        if not getattr(each, "is_flag", False)
        for spelling in (*each.opts, each.name or "")
    )


def secrets_of_settings(settings: Mapping[Any, Any], depth: int = 3) -> Iterator[str]:
    """From the app's config or the environment: secret-looking keys, and passwords in URLs."""
    for key, value in list(settings.items()):
        # By its type, as `isinstance` would wake a proxy.
        kind = type(value)
        if issubclass(kind, dict) and depth:
            yield from secrets_of_settings(value, depth - 1)
        is_secret = re.search(_SECRET_SETTING, str(key), re.IGNORECASE)
        for each in value if kind in (list, tuple) else [value]:
            if type(each) is bytes:
                each = each.decode(errors="replace")
            if type(each).__name__ == "URL":
                yield str(getattr(each, "password", None) or "")
            elif type(each) is str and each.lower() not in ("true", "false", "none"):
                yield from [each] if is_secret else ()
                yield from secrets_of_url(each) if is_secret and "://" in each else ()
                yield from _passwords_in(each)


def secrets_of_task(task: Task) -> Iterator[str]:
    for value in task.env.values():
        yield value
        yield from _passwords_in(value)
    for url in (*task.notify, *(hook.target for hook in task.hooks if hook.kind == "ping")):
        yield from secrets_of_url(url)
    yield from secrets_of_settings(dict(task.kwargs.items())) if task.kwargs else ()
    words = task.target.split() if isinstance(task.target, str) else task.target
    line = (*(words if isinstance(words, tuple | list) else ()), *task.args)
    for parts in _split_at_secrets([w for w in line if type(w) is str], task.hidden_options):
        yield from (secret.strip("'\"") for secret in parts[1::2])


def secrets_of_url(url: str) -> Iterator[str]:
    """A ping's or an alert's URL is secret as a whole, and libraries quote parts of it."""
    yield url
    yield from _passwords_in(url)
    try:
        parts = urlsplit(url)
    except ValueError:
        return
    yield from [parts.path] if len(parts.path) >= _TOKEN_LENGTH // 2 else ()
    yield from re.findall(rf"[\w-]{{{_TOKEN_LENGTH},}}", f"{parts.path}?{parts.query}")


def _passwords_in(text: str) -> Iterator[str]:
    for pattern in _IN_URLS if "://" in text else ():
        for found in re.finditer(pattern, text, re.IGNORECASE):
            yield from (secret := text[found.end(1) : found.end()], unquote(secret))


def _split_at_secrets(words: Sequence[str], hidden: Collection[str]) -> Iterator[list[str]]:
    """Each word in pieces, of which every second one is a secret."""
    before = ""
    for word in words:
        key, equals, value = word.partition("=")
        is_value = before[:1] == "-" and word[:2] != "--" and _is_secret(before, len(word))
        if is_value or (before[:1] == "-" and before in hidden):
            yield ["", word, ""]
            word = ""
        elif value and (key in hidden or (_is_secret(key, len(value)) and not {*key} & {*" /"})):
            yield [key + equals, value, ""]
        elif hidden and (at := _hidden_letter(word, hidden)):
            # Such as -psecret, or -vp with the secret in the next word.
            yield [word[:at], word[at:], ""] if word[at:] else [word]
            word = "" if word[at:] else f"-{word[-1]}"
        else:
            yield _split_inside(word) if equals or ":" in word or " " in word else [word]
        before = "" if equals else word


def _hidden_letter(word: str, hidden: Collection[str]) -> int:
    letters = re.match(r"-[A-Za-z]+", word)
    flags = letters[0][1:] if letters and word not in hidden else ""
    return next((at + 2 for at, flag in enumerate(flags) if f"-{flag}" in hidden), 0)


def _split_inside(word: str) -> list[str]:
    parts, end = [], 0
    for found in re.finditer("|".join(_IN_ANY_TEXT), word, re.IGNORECASE):
        start = found.end(found.lastindex or 0)
        parts += [word[end:start], word[start : found.end()]]
        end = found.end()
    return [*parts, word[end:]]


def _is_secret(option: str, value_length: int = 0) -> bool:
    is_token = value_length >= _TOKEN_LENGTH and option.lower().endswith("key")
    return is_token or looks_secret(option)


@cache
def looks_secret(option: str) -> bool:
    return bool(re.search(rf"{_SECRET_OPTION}$", option, re.I)) and not option.startswith("--no-")
