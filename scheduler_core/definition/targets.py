"""What each kind of task is given to run, and the name that it gets by default."""

import os
import re
import shlex
from collections.abc import Callable
from functools import partial
from typing import Any

import click

from scheduler_core.definition import arguments
from scheduler_core.definition.builders import UNBOUND

CommandCheck = Callable[[tuple[str, ...]], str | None]


def read_command(given: Any, extra: tuple[Any, ...]) -> tuple[Any, tuple[str, ...]]:
    """A command's target and arguments. Raises ValueError."""
    if isinstance(given, str):
        words = _split(given)
    elif isinstance(given, click.Command):
        return given, _words(extra)
    elif isinstance(given, list | tuple):
        words = _words(given)
    else:
        raise ValueError(
            f"command() takes a command line, a list or a click command, not"
            f" {type(given).__name__}; for a function use call()"
        )
    if extra:
        words += _words(extra)
    if words and words[0] == "flask":
        words = words[1:]
    if not words:
        raise ValueError("command() is given no command; write what follows `flask`")
    return words, ()


def read_program(given: Any, extra: tuple[Any, ...]) -> str | tuple[str, ...]:
    """A shell line, or a program and its arguments. Raises ValueError."""
    if isinstance(given, str):
        if not given.strip():
            raise ValueError("exec() is given an empty line; write what it should run")
        if "\0" in given:
            raise ValueError("the line holds a NUL character; remove it")
        return f"{given} {shlex.join(_words(extra))}" if extra else given
    if not isinstance(given, list | tuple | os.PathLike):
        raise ValueError(f"exec() takes a list or a shell line, not {type(given).__name__}")
    words = _words((given, *extra))
    if not words or not words[0]:
        raise ValueError("exec() is given no program; put it first in the list")
    return words


def check_callable(kind: str, given: Any) -> None:
    if given is UNBOUND:
        raise ValueError("task() decorates no function; write @ before it, above a def")
    if isinstance(given, click.Command):
        raise ValueError(f"{given.name!r} is a click command; schedule it with command()")
    if not callable(given):
        raise ValueError(
            f"{kind}() takes a function, not {type(given).__name__}; pass it without calling it,"
            f" as in {kind}(prune, days=7)"
        )


def default_name(kind: str, target: Any, args: tuple[Any, ...]) -> str | None:
    """The name of a task whose target was read, or None if it offers none."""
    if kind == "command":
        words = (target.name or "", *args) if isinstance(target, click.Command) else target
        return " ".join(word if _is_plain(word) else shlex.quote(word) for word in words)
    if kind == "exec":
        program = _first_program(target) if isinstance(target, str) else target[0]
        return os.path.basename(program) or None
    name = callable_name(target)
    return None if name.endswith("<lambda>") else name


def is_celery(target: Any) -> bool:
    """Whether it is a Celery task or signature. A mock has every attribute, but not its class."""
    return hasattr(target.__class__, "apply_async")


def callable_name(target: Any) -> str:
    while isinstance(target, partial):
        target = target.func
    if is_celery(target):
        # Its registered name is its function's unless it was set.
        return str(target.name)
    named = target if hasattr(target, "__qualname__") else type(target)
    return ".".join(filter(None, (getattr(named, "__module__", None), named.__qualname__)))


def _split(line: str) -> tuple[str, ...]:
    # shlex takes as long as all the rest of compiling a task.
    if '"' not in line and "'" not in line and "\\" not in line and line.isprintable():
        return tuple(line.split())
    try:
        return _words(shlex.split(line))
    except ValueError as error:
        raise ValueError(f"the command line cannot be read ({error}); pass a list") from None


def _words(values: Any) -> tuple[str, ...]:
    return tuple(arguments.system_text(word, "an argument") for word in arguments.flatten(values))


def _is_plain(word: str) -> bool:
    return bool(word) and re.search(r"""[\s'"\\]""", word) is None


def _first_program(line: str) -> str:
    if plain := re.match(r"\s*([\w./-]+)(?:\s|$)", line):
        return plain[1]
    words = shlex.shlex(line, posix=True, punctuation_chars=True)
    words.whitespace_split = True
    try:
        for word in words:
            if "=" in word:
                # A variable for the program, which may well be its password.
                if word.endswith("$") or "`" in word or "${" in word:
                    break
            elif word not in ("(", "{", ";", "&&", "export"):
                return word if re.fullmatch(r"[\w ./$~{}+@-]+", word) else ""
    except ValueError:
        pass
    return ""
