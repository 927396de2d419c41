"""What each kind of task is given to run, and the name that it gets by default."""

import inspect
import os
import re
import shlex
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from types import FunctionType, MethodType
from typing import Any

import click

from scheduler_core.definition.arguments import split_line, with_arguments, words_of
from scheduler_core.definition.builders import UNBOUND, Work
from scheduler_core.definition.command_options import options_as_arguments, options_as_written
from scheduler_core.definition.task import Kind
from scheduler_core.errors import NotFoundError

# The words after `flask`. A click command may stand for those that name it.
CommandLine = tuple[Any, ...]
CommandCheck = Callable[[CommandLine], str | None]
CommandFinder = Callable[[CommandLine], click.Command | None]
# That command, and the words that are left for it. It is also given the parameters that are wanted.
CommandSplitter = Callable[[CommandLine, Sequence[str]], tuple[click.Command, Sequence[str]] | None]
# The options of that command whose values are secret. None if there is no such command.
HiddenOptions = Callable[[CommandLine], Collection[str] | None]

_NEEDS_QUOTES = re.compile(r"""[\s'"\\]""").search
_GENERATORS = inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR


def read_target(
    work: Work, find_command: CommandFinder = lambda _line: None
) -> tuple[Kind, Any, tuple[Any, ...]]:
    """A task's kind, target and arguments, from what it was given. Raises ValueError."""
    kind, target, args, kwargs = work
    if kind == "exec":
        return kind, _read_program(target, args), ()
    if kind == "command" or (isinstance(target, click.Command) and not args and not kwargs):
        return "command", *_read_command(target, args, find_command)
    _check_callable(kind, target)
    return kind, target, args


def _read_command(
    given: Any, extra: tuple[Any, ...], find_command: CommandFinder
) -> tuple[Any, tuple[str, ...]]:
    """A mapping of options stays as it was written where `find_command` has no answer."""
    line: CommandLine
    if isinstance(given, str):
        line = split_line(given)
    elif isinstance(given, click.Command):
        line = (given,)
    elif isinstance(given, list | tuple):
        line, extra = (), (*given, *extra)
        if given and isinstance(given[0], click.Command):
            line, extra = extra[:1], extra[1:]
    else:
        raise ValueError(
            f"command() takes a command line, a list or a click command, not"
            f" {type(given).__name__}; for a function use call()"
        )
    for part in extra:
        if not isinstance(part, Mapping):
            line += words_of([part])
        elif "--" in line:
            raise ValueError(
                "an option cannot follow `--`, or an argument with a dash; use one mapping"
            )
        elif line := _without_flask(line):
            command = _find_or_none(find_command, line)
            line += options_as_arguments(part, command) if command else options_as_written(part)
    if not (line := _without_flask(line)):
        raise ValueError("command() is given no command; write what follows `flask`")
    return (line, ()) if isinstance(line[0], str) else (line[0], line[1:])


def command_line(target: Any, args: tuple[str, ...]) -> CommandLine:
    return target if isinstance(target, tuple) else (target, *args)


def _read_program(given: Any, extra: tuple[Any, ...]) -> str | tuple[str, ...]:
    """A shell line, or a program and its arguments."""
    if isinstance(given, str):
        if not given.strip():
            raise ValueError("exec() is given an empty line; write what it should run")
        if "\0" in given:
            raise ValueError("the line holds a NUL character; remove it")
        if "#" in given and all(row.lstrip()[:1] in ("", "#") for row in given.split("\n")):
            raise ValueError("exec() is given only a comment; write what it should run")
        return with_arguments(given, words_of(extra)) if extra else given
    if not isinstance(given, list | tuple | os.PathLike):
        raise ValueError(f"exec() takes a list or a shell line, not {type(given).__name__}")
    words = words_of((given, *extra))
    if not words or not words[0]:
        raise ValueError("exec() is given no program; put it first in the list")
    return words


def _check_callable(kind: str, given: Any) -> None:
    if given is UNBOUND:
        raise ValueError("task() decorates no function; write @ before it, above a def")
    if isinstance(given, click.Command):
        raise ValueError(f"{given.name!r} is a click command; schedule it with command()")
    if not callable(given):
        raise ValueError(
            f"{kind}() takes a function, not {type(given).__name__}; pass it without calling it,"
            f" as in {kind}(prune, days=7)"
        )


def why_call_does_nothing(function: Any) -> str | None:
    """Why a call would return without having done the work, if so."""
    while isinstance(function, partial):
        function = function.func
    if isinstance(function, FunctionType | MethodType):
        if getattr(function, "__code__", None) and function.__code__.co_flags & _GENERATORS:
            return (
                f"{function.__name__} is a generator, so calling it does none of its work;"
                " give a function that loops over it"
            )
    elif isinstance(function, type):
        methods = (name for name in ("__call__", "handle", "run") if name in dir(function))
        if method := next(methods, None):
            made = f"{function.__name__}()" + ("" if method == "__call__" else f".{method}")
            return (
                f"{function.__name__} is a class, so calling it only makes an object; give {made}"
            )
    return None


def default_name(kind: str, target: Any, args: tuple[Any, ...]) -> str | None:
    """The name of a task whose target was read, or None if it offers none."""
    if kind == "command":
        return as_line(named_words(target, args))
    if kind == "exec":
        program = _first_program(target) if isinstance(target, str) else target[0]
        return os.path.basename(program) or None
    name = callable_name(target)
    return None if name.endswith("<lambda>") else name


def named_words(target: Any, args: tuple[str, ...]) -> tuple[str, ...]:
    return target if isinstance(target, tuple) else (target.name or "", *args)


def as_line(words: Sequence[str]) -> str:
    if all(words) and not _NEEDS_QUOTES("".join(words)):
        return " ".join(words)
    return " ".join(w if w and not _NEEDS_QUOTES(w) else shlex.quote(w) for w in words)


def signature_of(function: Callable[..., object]) -> inspect.Signature:
    if sys.version_info >= (3, 14):
        from annotationlib import Format

        # Or it would raise for an annotation whose names exist for type checkers only.
        return inspect.signature(function, annotation_format=Format.FORWARDREF)
    return inspect.signature(function)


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
    module = getattr(named, "__module__", None)
    if module == "__main__":
        module = _main_module()
    return ".".join(filter(None, (module, named.__qualname__)))


def _main_module() -> str:
    """What a web server would call the launcher's module, so that both name its tasks alike."""
    main = sys.modules["__main__"]
    if spec := getattr(main, "__spec__", None):
        return str(spec.name)
    return os.path.basename(getattr(main, "__file__", "__main__")).removesuffix(".py")


def _without_flask(line: CommandLine) -> CommandLine:
    return line[1:] if line and line[0] == "flask" else line


def _find_or_none(find_command: CommandFinder, line: CommandLine) -> click.Command | None:
    try:
        return find_command(line)
    except NotFoundError:
        # The check of the whole line reports it, once the task has its name.
        return None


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
