"""The commands in a line of shell, as far as naming them needs. Nothing is expanded or run."""

import re
import shlex
from collections.abc import Iterator

_QUOTED = r"""'[^']*'|"(?:\\.|[^"\\])*"|\\."""
# An & inside a word is an unquoted URL or password, whose rest must not pass for a command.
_WORD = rf"""(?:{_QUOTED}|(?<=\w)&(?=\w)|[^\s;&|()<>'"\\])+"""
_TOKEN = re.compile(rf"\s*(?:#.*|(?:\d*|&)[<>]+[&|]?\s*(?:{_WORD})?|([;&|()]+)|({_WORD}))")
_FOUND_PROGRAM = re.compile(r"(?:\$\(|`)(?:which|command -v) ([\w.-]+)[)`]")
_SUBSTITUTION = re.compile(r"(?:[$<>]|(?<==))\((?:\([^()]*\))?[^()]*\)|`[^`]*`|\[\[ .*? \]\]")


def simple_commands(line: str) -> Iterator[list[str]]:
    """The words of each command, without redirections and with `$_` for each substitution."""
    line, replaced = _FOUND_PROGRAM.sub(r"\1", line[:2000]), 1
    while replaced:
        line, replaced = _SUBSTITUTION.subn("$_", line)
    # A line that was cut at a % often ends inside a substitution or quotes.
    line = re.split(r"\$\(|`", line)[0]
    words: list[str] = []
    position = 0
    while token := _TOKEN.match(line, position):
        position = token.end()
        if token[2]:
            words += shlex.split(token[2])
        elif token[1] and words:
            yield words
            words = []
    if words:
        yield words
