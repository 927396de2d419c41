"""What the database adds to the code's definitions: overrides, new names, and spread's seed."""

import zlib
from collections.abc import Mapping
from datetime import datetime
from types import MappingProxyType
from typing import NamedTuple


class Override(NamedTuple):
    """A timetable that somebody has set in place of the code's."""

    task: str
    expression: str
    reason: str | None
    set_by: str
    set_at: datetime
    # The code's timetable at that time: its digest, and its description.
    replaced: str
    replaced_words: str

    @property
    def stamp(self) -> str:
        """Tells it from an override that has replaced it."""
        return f"{zlib.crc32(ascii((self.expression, self.set_at.timestamp())).encode()):08x}"


class Rename(NamedTuple):
    """A release that still has the old name works under the new one, and so shares its claims."""

    old: str
    new: str
    at: datetime
    # It undid the opposite rename, so a release that still asks for that one does not get it.
    is_final: bool = False
    # Another task has the old name now, so nothing goes by this any more.
    is_spent: bool = False


class Adjustments(NamedTuple):
    # Drawn once for each installation.
    seed: str = ""
    # By the task's name, and by the old name.
    overrides: Mapping[str, Override] = MappingProxyType({})
    renames: Mapping[str, Rename] = MappingProxyType({})
    # The database gets another whenever those two change.
    stamp: str | None = None
