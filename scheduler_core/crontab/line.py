"""Tickboard's own crontab line: writing it, and recognising it, even when written by hand."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from itertools import pairwise
from pathlib import Path

from croniter import croniter

from scheduler_core.clock import MINUTE
from scheduler_core.crontab import error_log
from scheduler_core.crontab.parse import Job, Variable, read_lines
from scheduler_core.errors import RefusedError
from scheduler_core.timing.durations import parse_duration

# Debian's cron refuses a longer command, and others cut it silently.
MAX_COMMAND_BYTES = 998

_SEPARATORS = ("&&", "||", ";", "|", "&", "(", ")")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_QUIET_AND_REDIRECTIONS = re.compile(r"(?: -q| --quiet| --max-time[ =]\S+|(?: \d)? &?>[>&]? \S+)*")


@dataclass(frozen=True)
class TickLine:
    """A crontab line that calls `schedule run` or `schedule work`."""

    # "crontab" for the user's own, or the path of a system crontab.
    source: str
    number: int
    text: str
    expression: str
    user: str | None
    directory: Path
    # Python, `flask` or the app's launcher. A bare name if the line leaves it to PATH.
    interpreter: Path
    # The arguments that come between the interpreter and `schedule`.
    options: tuple[str, ...]
    verb: str
    max_time: timedelta | None
    variables: Mapping[str, str]
    log: Path | None
    # If it does nothing but tick, replacing it loses nothing of the user's.
    only_ticks: bool

    @cached_property
    def period(self) -> timedelta | None:
        """The longest wait between two starts; None for `@reboot` or unreadable time fields."""
        # The loop below would take 10,080 steps for this one.
        if self.expression == "* * * * *":
            return MINUTE
        try:
            upcoming = croniter(self.expression, datetime(2001, 1, 1, tzinfo=UTC))
            starts: list[datetime] = [upcoming.get_next(datetime)]
            while starts[-1] - starts[0] <= timedelta(days=7):
                starts.append(upcoming.get_next(datetime))
        except ValueError:
            return None
        return max(later - earlier for earlier, later in pairwise(starts))

    @property
    def ticks_every_minute(self) -> bool:
        if self.verb == "work" and self.max_time is None:
            return True
        period = self.period
        return period is not None and period <= (self.max_time or MINUTE)

    @property
    def missing_paths(self) -> list[Path]:
        paths = (self.directory, self.interpreter)
        return [path for path in paths if path.is_absolute() and not os.path.exists(path)]


def compose(directory: str, flask: Sequence[str], log_folder: str, *, every: int = 1) -> str:
    """The whole line. Where cron comes only `every` few minutes, `work` fills the gaps."""
    verb = ["run"] if every == 1 else ["work", "--max-time", f"{every}m"]
    tick = in_directory(directory, [*flask, "schedule", *verb, "--quiet"])
    command = error_log.with_logging(_quote(log_folder), tick)
    if (size := len(os.fsencode(command))) > MAX_COMMAND_BYTES:
        raise RefusedError(
            f"The command would be {size} bytes long, and cron takes {MAX_COMMAND_BYTES}. "
            "Reach the project through a shorter path, such as a symlink."
        )
    minutes = {1: "*", 60: "0"}.get(every, f"*/{every}")
    return f"{minutes} * * * * {command}"


def in_directory(directory: str, command: Sequence[str]) -> str:
    """Text that means the same to a shell whether or not it has passed through cron."""
    return f"cd {_quote(directory)} && {' '.join(map(_quote, command))}"


def _quote(word: str) -> str:
    if re.search(r"[\n\r]", word):
        raise RefusedError(f"A crontab line cannot hold the line break in {word!r}.")
    # Cron ends a command at a bare %, even in quotes, and some crons halve a double backslash.
    pieces = filter(None, re.split(r"([%\\])", word))
    return "".join("\\%" if piece == "%" else shlex.quote(piece) for piece in pieces) or "''"


def find_tick_lines(
    text: str, *, source: str, home: str, launcher: str = "flask"
) -> Iterator[TickLine]:
    programs = re.compile(rf"flask|python[\d.]*|{re.escape(launcher)}")
    variables: dict[str, str] = {}
    for line in _lines(text, system=source != "crontab"):
        if isinstance(line, Variable):
            variables[line.name] = line.value
        elif "schedule" in line.command:
            # An open quote, or a --max-time that `work` would refuse: such a line never ticks.
            with suppress(ValueError):
                if found := _read_tick_line(line, source, {"HOME": home, **variables}, programs):
                    yield found


def variables_above(text: str, number: int | None) -> dict[str, str]:
    """The variables in force at this line, or at the end of the crontab."""
    lines = (line for line in _lines(text, system=False) if not number or line.number < number)
    return {line.name: line.value for line in lines if isinstance(line, Variable)}


def _lines(text: str, *, system: bool) -> Iterator[Job | Variable]:
    # Numbered as cron does, for which only a line feed ends a line.
    for number, whole in enumerate(text.split("\n"), 1):
        for line in read_lines(whole.replace("\r", " "), system=system):
            if isinstance(line, Job | Variable):
                yield line._replace(number=number)


def _read_tick_line(
    job: Job, source: str, variables: dict[str, str], programs: re.Pattern[str]
) -> TickLine | None:
    fields = len(job.expression.split()) + bool(job.user)
    log_folder, wrapped = error_log.unwrap(job.text.split(None, fields)[-1])
    if log_folder:
        words = shlex.split(wrapped)
    else:
        words = [_expand(word, variables) for word in _split(job.command)]
    ends = [i for i, pair in enumerate(pairwise(words)) if pair[0] == "schedule"]
    end = next((i for i in ends if words[i + 1] in ("run", "work")), None)
    if end is None:
        return None
    start = max((i + 1 for i in range(end) if words[i] in _SEPARATORS), default=0)
    named = (i for i in range(start, end) if programs.fullmatch(os.path.basename(words[i])))
    program = next(named, start if log_folder else None)
    if program is None:
        return None
    directory = variables["HOME"]
    for word, following in pairwise(words[:start]):
        if word == "cd":
            directory = os.path.normpath(os.path.join(directory, following))
    assigned = [word.split("=", 1) for word in words[:program] if _ASSIGNMENT.match(word)]
    interpreter, after = words[program], words[end + 2 :]
    max_time = option_value(after, "--max-time")
    return TickLine(
        source=source,
        number=job.number,
        text=job.text,
        expression=job.expression,
        user=job.user,
        directory=Path(directory),
        interpreter=Path(directory if "/" in interpreter else "", interpreter),
        options=tuple(words[program + 1 : end]),
        verb=words[end + 1],
        max_time=parse_duration(max_time) if max_time else None,
        variables=variables | dict(assigned),
        log=Path(shlex.split(log_folder)[0], error_log.FILE_NAME) if log_folder else None,
        only_ticks=(program == 0 or (program == 3 and words[0] == "cd" and words[2] == "&&"))
        and not job.standard_input
        and bool(_QUIET_AND_REDIRECTIONS.fullmatch("".join(f" {word}" for word in after))),
    )


def option_value(words: Sequence[str], long: str, short: str | None = None) -> str | None:
    for word, following in pairwise([*words, ""]):
        if word in (long, short):
            return following
        if word.startswith(f"{long}="):
            return word.removeprefix(f"{long}=")
        if short and word.startswith(short):
            return word.removeprefix(short)
    return None


def _split(command: str) -> list[str]:
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    return list(lexer)


def _expand(word: str, variables: Mapping[str, str]) -> str:
    word = re.sub(r"^~(?=/|$)", "$HOME", word)
    return re.sub(r"\$(?:(\w+)|\{(\w+)\})", lambda m: variables.get(m[1] or m[2], m[0]), word)
