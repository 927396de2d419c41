"""Timezones, from a name or from any library's zone object."""

import re
import struct
from datetime import datetime, timedelta, tzinfo
from functools import lru_cache
from io import BytesIO
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from scheduler_core.timing.zone_advice import advice_on, is_seasonal, zone_names

# In the database, but not what people mean by them: EST and MST have no summer time, Etc/GMT+3
# is behind UTC, and the rest depend on the machine or on leap seconds.
_FIXED = r"(?i:(?:posix/)?(?:est|mst|etc/gmt[+-][1-9]\d?))"
_MISLEADING = rf"{_FIXED}|(?i:localtime|posixrules|factory|right/.*)"
# As ISO 8601 writes it. UTC+3 is left out, because in TZ that means three hours behind.
_OFFSET = r"(?i)(?:(?:UTC|GMT)_?(?=.\d\d:|.0+$))?([+-])(0$|0\d|1[0-4])(?::?([0-5]\d))?"


class _FixedZone(ZoneInfo):
    def __reduce__(self) -> tuple[Any, ...]:
        return find_zone, (self.key,)


def find_zone(zone: str | tzinfo) -> ZoneInfo:
    """The zone, with a `key` that finds it again. Raises ValueError with what to write instead."""
    return _zone_named(_name_of(zone) if isinstance(zone, tzinfo) else str(zone))


def system_zone(name: str) -> ZoneInfo:
    """A machine's zone. There a name such as EST is no mistake: the clock keeps that offset."""
    fixed = ZoneInfo(name).utcoffset(datetime.max) if re.fullmatch(_FIXED, name) else None
    return find_zone(name if fixed is None else _offset_name(fixed))


@lru_cache(maxsize=1024)
def _zone_named(name: str) -> ZoneInfo:
    key = "/".join("_".join(part.split()) for part in name.split("/"))
    if offset := re.fullmatch(_OFFSET, key):
        ahead = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return _fixed_zone(-ahead if offset[1] == "-" else ahead)
    if not re.fullmatch(_MISLEADING, key):
        try:
            return ZoneInfo(key)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            if spelled := zone_names().get(key.lower()):
                return ZoneInfo(spelled)
    raise ValueError(f"{name!r} {advice_on(key)}")


def _name_of(zone: tzinfo) -> str:
    # zoneinfo has `key`, pytz `zone`, and dateutil only the path of its file.
    for attribute in ("key", "zone", "_filename"):
        if isinstance(name := getattr(zone, attribute, None), str):
            return re.sub(r".*/zoneinfo[^/]*/|^/etc/", "", name)
    offset = zone.utcoffset(None)
    if offset is None:
        raise ValueError(f"this {type(zone).__name__} has no name; give the zone's name as text")
    # datetime.now().astimezone().tzinfo is today's offset under today's abbreviation.
    if is_seasonal(label := zone.tzname(None) or "", offset):
        raise ValueError(
            f"this {label} is a fixed offset, and would be an hour out for part of the year;"
            f" give the zone's name as text, or {_offset_name(offset)!r} to keep the offset"
        )
    return _offset_name(offset)


def _offset_name(offset: timedelta) -> str:
    hours, minutes = divmod(abs(offset) // timedelta(minutes=1), 60)
    return f"UTC{'-' if offset.days < 0 else '+'}{hours:02}:{minutes:02}" if offset else "UTC"


@lru_cache(maxsize=256)
def _fixed_zone(offset: timedelta) -> ZoneInfo:
    if not offset:
        return ZoneInfo("UTC")
    # The smallest zone file (RFC 8536): no transitions, and one offset with its label.
    name = _offset_name(offset)
    label = name.encode() + b"\0"
    header = struct.pack(">4s16x6l", b"TZif", 0, 0, 0, 0, 1, len(label))
    data = header + struct.pack(">l2x", int(offset.total_seconds())) + label
    return _FixedZone.from_file(BytesIO(data), key=name)
