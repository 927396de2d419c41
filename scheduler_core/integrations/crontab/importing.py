"""A crontab in, Python out. Nothing is run or changed."""

import os
import pwd
from typing import NamedTuple

from scheduler_core.errors import RefusedError
from scheduler_core.integrations.crontab.conversion import Converter, Note, OwnLine, Statement
from scheduler_core.integrations.crontab.printing import as_python, printable
from scheduler_core.integrations.crontab.reading import Unreadable, read_lines
from scheduler_core.timing.zones import system_zone


class Imported(NamedTuple):
    python: str
    converted: int
    own_lines: list[int]
    # "Line 3: the reason", for each line that was not converted.
    problems: list[str]
    # The same, for lines that were converted but deserve a look.
    notes: list[str]


def import_crontab(text: str, *, system: bool, timezone: str, home: str) -> Imported:
    """Convert a crontab whose cron ran in `timezone` and whose owner lives in `home`."""
    lines = read_lines(text, system=system)
    results = list(Converter(timezone=timezone, home=home).convert(lines))
    return Imported(
        python=as_python(results),
        converted=sum(isinstance(result, Statement) for result in results),
        own_lines=[result.number for result in results if isinstance(result, OwnLine)],
        problems=[
            f"Line {result.number}: {printable(result.reason)}."
            for result in results
            if isinstance(result, Unreadable)
        ],
        notes=[
            f"Line {result.number}: {printable(result.text)}."
            for result in results
            if isinstance(result, Note)
        ],
    )


def machine_timezone() -> str:
    """The zone that this machine's cron goes by."""
    from tzlocal import get_localzone_name

    try:
        name = get_localzone_name()
        # With no zone set up at all, the C library uses UTC.
        if not name and os.path.exists("/etc/localtime"):
            raise LookupError(name)
        return system_zone(name or "UTC").key
    except (LookupError, ValueError, OSError):
        raise RefusedError(
            "This machine's timezone has no name. Give it with --timezone."
        ) from None


def own_home() -> str:
    """Cron takes it from the user database, whatever HOME says."""
    try:
        return pwd.getpwuid(os.getuid()).pw_dir
    except KeyError:
        return os.path.expanduser("~")
