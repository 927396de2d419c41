"""What each line of a crontab becomes."""

import re
import shlex
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from scheduler_core.crontab.importer.columns import check_columns
from scheduler_core.crontab.importer.names import Names
from scheduler_core.crontab.importer.time_fields import Call, frequency_calls
from scheduler_core.crontab.machine import home_of
from scheduler_core.crontab.parse import Comment, Job, Line, Unreadable, Variable
from scheduler_core.definition.validation import mail_addresses, on_one_line
from scheduler_core.errors import RefusedError
from scheduler_core.timing.zones import find_zone

_OWN_LINE = re.compile(r"""\sschedule\s+(?:run|work)(?![^\s;&|>)'"])""")
# A job that is commented out, or the columns' legend. Comments above it describe no later job.
_NOT_A_DESCRIPTION = re.compile(
    r"(?:[\d*][\d*,/-]*\s+){2}(?:[\w*,/?-]+\s+){2}(?:[\d*][\d*,/-]*|[A-Za-z,-]{3,7})(?:\s|$)"
    r"|@(?:reboot|hourly|daily|midnight|weekly|monthly|yearly|annually)\s"
    r"|(?i:m|min|minute)\s+(?i:h|hour)\s|[A-Z_]+=|\|\s+\||\(Cron version"
)
_AFFECTING_EVERY_JOB = ("SHELL", "HOME", "CRON_TZ")
# Every job repeats the variables above it, so a small file could make gigabytes of Python.
_MAX_VARIABLE_TEXT = 50_000_000
_VARIABLE_NOTES = {
    "TZ": "TZ goes to the commands and does not move their times, as in Debian's cron",
    "RANDOM_DELAY": "RANDOM_DELAY has no effect here: tasks start on time",
    "START_HOURS_RANGE": "START_HOURS_RANGE has no effect here; between() does that",
    "MAILFROM": "MAILFROM has no effect here; the sender is set with SCHEDULE_MAIL_URL",
}


class Statement(NamedTuple):
    """A job as a task: its own calls, and those that it can share with its neighbours."""

    calls: list[Call]
    shared: list[Call]


class Note(NamedTuple):
    """Something about a converted line that its owner should know."""

    number: int
    text: str


class OwnLine(NamedTuple):
    number: int


Result = Statement | Note | OwnLine | Comment | Unreadable


class Converter:
    """Converts one crontab from top to bottom, keeping the variables that are in force."""

    def __init__(self, *, timezone: str, home: str) -> None:
        self._timezone = timezone
        self._home = home
        self._variables: dict[str, str] = {}
        # The lines that failed to set a variable, by its name.
        self._unset: dict[str, int] = {}
        self._names = Names()
        self._variable_text = 0

    def convert(self, lines: Iterable[Line]) -> Iterator[Result]:
        above: list[Comment] = []
        for line in lines:
            describes = isinstance(line, Job | Comment)
            if above and not (describes and above[-1].number == line.number - 1):
                yield from above
                above = []
            if isinstance(line, Comment):
                above.append(line)
                if _NOT_A_DESCRIPTION.match(line.text):
                    yield from above
                    above = []
            elif isinstance(line, Job):
                yield from self._job(line, above)
                above = []
            elif isinstance(line, Variable):
                yield from self._set(line)
            else:
                if line.variable:
                    self._unset[line.variable] = line.number
                yield line
        yield from above

    def _set(self, variable: Variable) -> Iterator[Result]:
        number, name, value = variable
        if value != value.rstrip():
            value = value.rstrip()
            yield Note(number, "Debian's cron drops blanks at the end of a value, quoted or not")
        try:
            if name == "CRON_TZ" and value:
                _check_zone(value)
            if name == "MAILTO":
                _recipients(value)
        except ValueError as error:
            self._unset[name] = number
            self._variables.pop(name, None)
            yield Unreadable(number, f"{name}={value}", str(error))
            return
        self._variables[name] = value
        self._unset.pop(name, None)
        if name in _VARIABLE_NOTES:
            yield Note(number, _VARIABLE_NOTES[name])
        if re.search(r"\s#", value):
            yield Note(number, "cron has no comments after a value, so the # is part of this one")
        if name == "PATH" and re.search(r"[$~]", value):
            yield Note(number, "cron did not expand $ or ~ in PATH, and neither does this")
        if name == "MAILTO" and any(to.endswith("@localhost") for to in _recipients(value)):
            yield Note(number, "mail to a local user needs a mail server that delivers to them")

    def _job(self, job: Job, comments: list[Comment]) -> Iterator[Result]:
        if "flask" in job.command and _OWN_LINE.search(job.command):
            yield from comments
            yield OwnLine(job.number)
            return
        try:
            frequency, notes = frequency_calls(job.expression)
            notes += check_columns(job, self._variables.get("PATH", ""))
            self._check_variables(job)
        except ValueError as error:
            yield from comments
            yield Unreadable(job.number, job.text, str(error))
            return
        if job.standard_input:
            notes.append("cron cut the command at its bare % and sent the rest as standard input")
        if "\xa0" in job.command:
            notes.append("its command has a no-break space, at which a shell does not part words")
        calls = [
            Call("exec", (self._program(job),)),
            Call("name", (self._names.for_command(job.command),)),
        ]
        prose = (comment.text.strip("#=*-_~ \t") for comment in comments)
        if description := on_one_line(" ".join(filter(None, prose))):
            calls.append(Call("description", (description,)))
        yield from (Note(job.number, note) for note in notes)
        yield Statement([*calls, *frequency], self._shared(job.user))

    def _check_variables(self, job: Job) -> None:
        # `rm -r $DIR/*` must not run without its variable.
        for name in (*_AFFECTING_EVERY_JOB, *re.findall(r"\$\{?(\w+)", job.command)):
            if name in self._unset:
                raise ValueError(f"it needs {name}, which line {self._unset[name]} fails to set")

    def _program(self, job: Job) -> str | list[str]:
        shell = self._variables.get("SHELL") or "/bin/sh"
        words = [shell, "-c", job.command]
        if job.standard_input:
            return f"printf %s {shlex.quote(job.standard_input)} | {shlex.join(words)}"
        return job.command if shell == "/bin/sh" else words

    def _shared(self, user: str | None) -> list[Call]:
        variables = dict(self._variables)
        self._variable_text += len(repr(variables))
        if self._variable_text > _MAX_VARIABLE_TEXT:
            raise RefusedError("The crontab has too many variables and jobs. Import it in parts.")
        zone = find_zone(variables.pop("CRON_TZ", "") or self._timezone)
        # Cron lets no crontab change this one.
        variables.pop("LOGNAME", None)
        home = home_of(user) if user else self._home
        calls = [
            Call("timezone", (zone.key,)),
            Call("cwd", (variables.get("HOME") or home or f"~{user}",)),
        ]
        if user:
            calls.append(Call("user", (user,)))
        if variables:
            calls.append(Call("env", (variables,)))
        if recipients := _recipients(variables.get("MAILTO", "")):
            calls.append(Call("email_output_to", recipients))
        return calls


def _check_zone(name: str) -> None:
    if find_zone(name).key.startswith(("UTC+", "UTC-")):
        raise ValueError(
            "cron reads an offset in CRON_TZ with the opposite sign, or not at all;"
            " name the zone, or drop the line and give the offset to --timezone"
        )


def _recipients(mailto: str) -> tuple[str, ...]:
    named = mailto.replace(",", " ").split()
    if not all(re.fullmatch(r"[\w.+=%'-]+(?:@[\w.-]+)?", name) for name in named):
        raise ValueError("MAILTO must be addresses or users, with commas between them")
    addresses = [name if "@" in name else f"{name}@localhost" for name in named]
    return mail_addresses(addresses) if addresses else ()
