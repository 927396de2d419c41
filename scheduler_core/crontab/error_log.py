"""The log of Tickboard's crontab line: the shell text that writes it, and reading it back.

The shell does all the writing, so that it works when Python cannot start.
"""

import re
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

FILE_NAME = "cron.log"
ENTRY_BYTES = 4_000
EARLIER_BYTES = 60_000

# `\%` stands outside quotes, where cron and a plain shell both make `%` of it. The umask is set
# after the tick, whose tasks keep theirs. If the log cannot be written, cron mails the error.
_BEFORE = "e=$({ "
_AFTER = (
    f' >/dev/null || echo "exit code $?"; }} 2>&1 | tail -c {ENTRY_BYTES}); '
    '[ -z "$e" ] || { umask 077; d='
)
_END = (
    '; [ -d "$d" ] || mkdir "$d"; printf \\%s"\\n" '
    f'"$(tail -c {EARLIER_BYTES} "$d/{FILE_NAME}" 2>/dev/null)" '
    f'"=== $(date -u +\\%FT\\%TZ)" "$e" >"$d/{FILE_NAME}" || echo "$e"; }}'
)
_WRAPPED = re.compile(
    f"{re.escape(_BEFORE)}(?P<command>.+){re.escape(_AFTER)}(?P<folder>.+){re.escape(_END)}"
)
_HEADING = re.compile(r"^=== (\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ)\n", re.MULTILINE)
_EXIT = re.compile(r"exit code (\d{1,3})\Z")


class LoggedError(NamedTuple):
    # When the command ended, by the machine's clock.
    at: datetime
    # 0 for a tick that did its job and only warned.
    exit_code: int
    text: str

    @property
    def summary(self) -> str:
        """The line that names the cause: a traceback's last, and not Flask's usage after it."""
        lines = [line.strip() for line in self.text.splitlines() if line.strip()]
        causes = [line for line in lines if not line.startswith(("Usage: ", "Try '"))]
        causes = [line for line in causes if "No such command 'schedule'" not in line] or lines
        return causes[-1] if causes else f"exit code {self.exit_code}"


def with_logging(folder: str, command: str) -> str:
    """Both arguments and the result are crontab text."""
    return f"{_BEFORE}{command}{_AFTER}{folder}{_END}"


def unwrap(text: str) -> tuple[str | None, str]:
    """The arguments of `with_logging`; no folder if it did not make this text."""
    found = _WRAPPED.fullmatch(text)
    return (found["folder"], found["command"]) if found else (None, text)


def read_errors(path: Path) -> list[LoggedError]:
    """Newest first."""
    with path.open("rb") as log:
        log.seek(max(0, path.stat().st_size - 2 * EARLIER_BYTES))
        # What comes before the first heading is the rest of an entry that was cut.
        _, *parts = _HEADING.split(log.read().decode(errors="replace"))
    errors = []
    for stamp, entry in zip(parts[::2], parts[1::2], strict=True):
        ending = _EXIT.search(entry.strip())
        text = _EXIT.sub("", entry.strip()).strip()
        with suppress(ValueError):
            at = datetime.fromisoformat(stamp)
            errors.append(LoggedError(at, int(ending[1]) if ending else 0, text))
    return errors[::-1]
