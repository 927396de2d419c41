"""Converting a crontab to Python. Nothing is run or changed."""

from typing import NamedTuple

from scheduler_core.crontab.importer.convert import Converter, Note, OwnLine, Statement
from scheduler_core.crontab.importer.python_source import about_line, as_python
from scheduler_core.crontab.parse import Unreadable, read_lines


class Imported(NamedTuple):
    python: str
    converted: int
    own_lines: list[int]
    # "Line 3: the reason", for each line that was not converted.
    problems: list[str]
    # The same, for lines that were converted but deserve a look.
    notes: list[str]


def import_crontab(text: str, *, system: bool, timezone: str, home: str) -> Imported:
    """Convert a crontab whose cron ran in `timezone` and whose owner has this home folder."""
    lines = read_lines(text, system=system)
    results = list(Converter(timezone=timezone, home=home).convert(lines))
    return Imported(
        python=as_python(results),
        converted=sum(isinstance(result, Statement) for result in results),
        own_lines=[result.number for result in results if isinstance(result, OwnLine)],
        problems=[about_line(r.number, r.reason) for r in results if isinstance(r, Unreadable)],
        notes=[about_line(r.number, r.text) for r in results if isinstance(r, Note)],
    )
