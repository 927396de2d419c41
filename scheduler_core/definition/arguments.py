"""The arguments of a command or a program, as text. Anything ambiguous is refused."""

import re
import shlex
from collections.abc import Iterable, Mapping
from enum import Enum

from scheduler_core.definition import validation

_SPECIAL = re.compile(r"""["'\\|&;<>$`#~]""")
_ESCAPED_OR_QUOTED = re.compile(r"""\\.|'[^']*'|"((?:\\.|[^"\\])*)\"""", re.DOTALL)
_EXPANSION = r"\$[A-Za-z_{(]|`"
# Inside a word, as in a URL's query, these characters are probably meant literally.
_SHELL_SYNTAX = re.compile(
    rf"(?<!\S)(?:\d?[<>]+|[|&;]+|#(?!\S))|[;&](?!\S)|&&|(?<![^\s=])~(?:/|(?!\S))|{_EXPANSION}"
)


def word_of(value: object, what: str = "an argument") -> str:
    if isinstance(value, Enum):
        value = value.value
    if isinstance(value, bool):
        raise ValueError(
            f'{what} is {value}, which would arrive as the text "{value}"; name a flag to set it'
            " and leave it out otherwise, or write the value as text"
        )
    return validation.os_text(value, what)


def words_of(values: Iterable[object]) -> tuple[str, ...]:
    """Each value is one argument, or a list of them."""
    words: list[str] = []
    for value in values:
        if isinstance(value, Mapping):
            raise ValueError('programs spell their options differently; write ["--days", 7]')
        if isinstance(value, set | frozenset):
            raise ValueError("a set of arguments has no order; give a list")
        if isinstance(value, bytearray):
            value = bytes(value)
        words += map(word_of, validation.flatten([value]))
    return tuple(words)


def split_line(line: str) -> tuple[str, ...]:
    """Split it as a shell would. No shell runs it, so pipes, variables and the like are refused."""
    # shlex takes as long as all the rest of compiling a task.
    if line.isprintable() and not _SPECIAL.search(line):
        return tuple(line.split())
    line = line.replace("\\\n", "")
    if found := _SHELL_SYNTAX.search(_unquoted(line)):
        raise ValueError(
            f"no shell reads a command line, so {found[0]!r} would be passed on as it stands;"
            " put it in single quotes if that is meant, and else use exec() or send_output_to()"
        )
    try:
        return words_of(shlex.split(line))
    except ValueError as error:
        raise ValueError(f"the command line cannot be read ({error}); pass a list") from None


def with_arguments(line: str, words: tuple[str, ...]) -> str:
    """A shell line with more arguments at its end."""
    line = line.rstrip()
    if words and re.search(r"(?:[|&;]|(?<!\S)#.*)\Z", _unquoted(line)):
        raise ValueError("the line ends its last command, so the arguments would not reach it")
    return f"{line} {shlex.join(words)}"


def _unquoted(line: str) -> str:
    """What a shell would act on: quoted text is masked, but for what double quotes expand."""

    def mask(quoted: re.Match[str]) -> str:
        expanded = re.search(_EXPANSION, re.sub(r"\\.", "", quoted[1] or ""))
        return expanded[0] if expanded else "."

    return _ESCAPED_OR_QUOTED.sub(mask, line)
