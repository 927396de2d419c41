"""Column types that act alike on every database, and the schema's revisions."""

import re
from datetime import UTC, datetime, timedelta
from typing import Any
from weakref import WeakKeyDictionary

from sqlalchemy import BigInteger, Dialect, Integer, MetaData, String, TypeDecorator
from sqlalchemy.types import TypeEngine

metadata = MetaData()

VERSION_TABLE = "schedule_alembic_version"
# Every migration, oldest first, so that a tick can check the schema without importing Alembic.
REVISIONS = ("0001", "0002")

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)

# SQLite numbers rows by itself only in a column of type INTEGER.
Id = BigInteger().with_variant(Integer(), "sqlite")

# The connected databases that do not count in Unicode, each with the codec of what it can hold.
foreign_encodings: WeakKeyDictionary[Dialect, str] = WeakKeyDictionary()
# Any other character is stored there as this control character and six hexadecimal digits.
_ESCAPE = "\x1a"
# What a codec has and the server's table lacks.
_NOT_IN_THE_SERVERS = {"euc_jp": "¢£¥¦¬‖‾−〜", "shift_jis_2004": "―⦅⦆￣￥"}
_ESCAPED = re.compile(f"{_ESCAPE}(0[0-9a-f]{{5}}|10[0-9a-f]{{4}})")


class Instant(TypeDecorator[datetime]):
    """Microseconds since 1970. MariaDB and SQLite drop a DATETIME's offset without converting."""

    impl = BigInteger
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> int | None:
        return None if value is None else (value - EPOCH) // _MICROSECOND

    def process_result_value(self, value: int | None, dialect: Dialect) -> datetime | None:
        return None if value is None else EPOCH + int(value) * _MICROSECOND


class Words(TypeDecorator[str]):
    """Text that every database takes: no NUL, no lone surrogate, cut to the column's length."""

    impl = String
    cache_ok = True

    def __init__(self, length: int) -> None:
        super().__init__(length)
        self.length = length

    def load_dialect_impl(self, dialect: Dialect) -> TypeEngine[Any]:
        # Early releases of SQLAlchemy 2.0 cast to this type, which would cut escaped text.
        return String() if dialect in foreign_encodings else self.impl_instance

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        if value is None:
            return None
        value = value.replace("\0", "\ufffd").encode(errors="replace").decode()[: self.length]
        if codec := foreign_encodings.get(dialect):
            return "".join(_escape(character, codec) for character in value)
        return value

    def result_processor(self, dialect: Dialect, coltype: Any) -> Any:
        if dialect in foreign_encodings:
            return _unescape
        return super().result_processor(dialect, coltype)


def _escape(character: str, codec: str) -> str:
    refused = character == _ESCAPE or character in _NOT_IN_THE_SERVERS.get(codec, "")
    # In more bytes, euc_kr spells out a syllable that the server does not know.
    fits = not refused and 0 < len(character.encode(codec, errors="ignore")) <= 4
    return character if fits else f"{_ESCAPE}{ord(character):06x}"


def _unescape(value: str | None) -> str | None:
    return value and _ESCAPED.sub(lambda found: chr(int(found[1], 16)), value)
