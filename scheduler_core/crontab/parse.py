"""The lines of a crontab, as cron reads them."""

import re
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

from scheduler_core.crontab.machine import home_of
from scheduler_core.errors import RefusedError
from scheduler_core.timing import expression_advice
from scheduler_core.timing.expressions import MACROS
from scheduler_core.timing.fields import MONTH_NAMES

MAX_BYTES = 1_000_000
NO_USER_COLUMN = (
    "it has no user before the command; add one, or import a user's crontab without --system"
)

_MONTHS = frozenset(name[:3] for name in MONTH_NAMES)
_VARIABLE = re.compile(r"""(?P<q>["']?)(?P<name>[^\s="']+)(?P=q)\s*=\s*(?P<value>.*)""")
# Jinja, ERB and autoconf; not Go's {{.Name}}, which `docker --format` takes.
_PLACEHOLDER = re.compile(
    r"\{\{-?\s*(?!end\b|else\b)[A-Za-z_][\w.]*\s*(?:\|[^{}]*)?\}\}"
    r"|\{%-?\s+\w+|<%[=-]?\s|<%=|(?<![\w.])@\w+@(?![\w.])"
)


class Comment(NamedTuple):
    number: int
    text: str


class Variable(NamedTuple):
    number: int
    name: str
    value: str


class Job(NamedTuple):
    number: int
    text: str
    expression: str
    user: str | None
    command: str
    standard_input: str


class Unreadable(NamedTuple):
    number: int
    text: str
    reason: str
    # The variable that the line would have set.
    variable: str | None = None


Line = Comment | Variable | Job | Unreadable


def read_text(file: BinaryIO) -> str:
    data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise RefusedError("The file is over 1 MB, which is too large for a crontab.")
    if b"\0" in data:
        raise RefusedError(
            "The file is binary or UTF-16, which cron cannot read. Save it as UTF-8."
        )
    # To cron a command is bytes. Escaped, those that are not UTF-8 reach the shell unchanged.
    return data.decode("utf-8-sig", "surrogateescape")


def read_lines(text: str, *, system: bool) -> Iterator[Line]:
    """Every line that is not blank. A system crontab has a user before each command."""
    # Debian's `crontab -l` prints a carriage return as a backslash and an r.
    for number, whole in enumerate(re.split(r"(?<!\\)\\r\n|\r*\n|\r", text), 1):
        # Files that were joined with cat have a byte order mark in the middle.
        line = whole.lstrip("\ufeff").strip()
        if not line:
            continue
        if line.startswith("#"):
            yield Comment(number, line.lstrip("#").strip().replace("\xa0", " "))
            continue
        variable = _VARIABLE.fullmatch(line.removeprefix("export ").lstrip())
        try:
            if line.startswith("\x1b"):
                raise ValueError("it starts with a terminal's colour code; save it as plain text")
            if placeholder := _PLACEHOLDER.search(line):
                raise ValueError(f"{placeholder[0].strip()} is a template placeholder; fill it in")
            yield _variable(number, line, variable) if variable else _job(number, line, system)
        except ValueError as error:
            yield Unreadable(number, line, str(error), variable["name"] if variable else None)


def _variable(number: int, line: str, found: re.Match[str]) -> Variable:
    name, value = found["name"], found["value"]
    if line.startswith("export "):
        raise ValueError("cron does not know `export`; write NAME=value")
    if not (name.isascii() and name.isidentifier()):
        raise ValueError("a variable's name must be letters, digits and _ only")
    _, *rest_of_line = value.split() or [""]
    if value[:1] not in "'\"" and _is_job(rest_of_line):
        raise ValueError("cron takes this whole line as a variable; give the job a line of its own")
    if value.startswith(("'", '"')):
        value, quote, rest = value[1:].partition(value[0])
        if not quote or rest:
            raise ValueError("a quoted value must end, with its quote, at the end of the line")
    return Variable(number, name, value)


def _is_job(words: list[str]) -> bool:
    fields = expression_advice.time_fields(words)
    if len(fields) == len(words):
        return False
    return (len(fields) >= 5 and "*" in "".join(fields)) or (
        len(fields) == 1 and fields[0] in MACROS
    )


def _job(number: int, line: str, system: bool) -> Job:
    # In cronie a leading dash keeps the job out of the system log.
    entry = line.removeprefix("-")
    if not re.match(r"[\d*@~]", entry):
        raise ValueError("it is not a comment, a variable or a job")
    time_fields = 1 if entry.startswith("@") else 5
    _check_time_fields(entry.split(), time_fields, system)
    *fields, command = entry.split(None, time_fields + system)
    if len(fields) < time_fields + system:
        columns = ", a user" if system else ""
        raise ValueError(f"a job needs five time fields or a macro{columns} and a command")
    user = fields[-1] if system else None
    if user and not re.fullmatch(r"\w[\w.@-]*\$?", user):
        raise ValueError(NO_USER_COLUMN)
    if command.startswith("-"):
        advice = "options before the command differ from one cron to another; remove them"
        raise ValueError(f"{advice}, or add the user if it is missing" if system else advice)
    if (len(command) - len(command.rstrip("\\"))) % 2:
        raise ValueError("cron does not continue a line after a backslash; join the lines")
    command, standard_input = _split_at_percent(command)
    if not command.strip():
        raise ValueError("it has no command before the %")
    expression = " ".join(fields[:time_fields])
    return Job(number, line, expression, user, command, standard_input)


def _check_time_fields(words: list[str], expected: int, system: bool) -> None:
    """Cron would take a sixth field for the command, and the command for a missing fifth."""
    if words[0].lower() == "@every":
        raise ValueError("@every is not cron's; write five time fields, such as */5 * * * *")
    if blank := expression_advice.blank_in_field(words):
        raise ValueError(blank)
    after = words[expected:]
    # A sixth field is a weekday or a year, so jan is a user; sun may be one too.
    named = after and (after[0][:3] in _MONTHS or (system and home_of(after[0])))
    if after and not named and expression_advice.is_time_field(after[0]):
        if expected == 1:
            raise ValueError("a time field follows the macro; write one or the other")
        fields = words[:5] + expression_advice.time_fields(after)
        raise ValueError(
            "it has more than five time fields, and cron has no seconds or years."
            f" {expression_advice.advice_on_extra_fields(fields)}"
        )
    count = len(expression_advice.time_fields(words))
    if count < expected and not any(map(expression_advice.is_time_field, words[count:expected])):
        raise ValueError(
            f"it starts with only {count} of the five time fields: minute, hour,"
            " day of the month, month and weekday"
        )


def _split_at_percent(text: str) -> tuple[str, str]:
    """The command, and the standard input that follows its first bare %."""
    marks = (mark for mark in re.finditer(r"\\.|%", text) if mark[0] == "%")
    end = next((mark.start() for mark in marks), len(text))
    command = re.sub(r"\\([%\\])", r"\1", text[:end])
    given = re.sub(r"(?<!\\)%", "\n", text[end + 1 :]).replace("\\%", "%")
    return command, given + "\n" if given and not given.endswith("\n") else given
