"""Advice on a name that is not a timezone. It never suggests a zone that has other rules."""

import re
from datetime import datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

_ABBREVIATIONS = {
    abbreviation: zones.split()
    for abbreviations, zones in {
        "EST EDT ET": "America/New_York",
        "CST": "America/Chicago Asia/Shanghai",
        "CDT CT": "America/Chicago",
        "MST": "America/Denver America/Phoenix",
        "MDT MT": "America/Denver",
        "PST PDT PT": "America/Los_Angeles",
        "AKST AKDT": "America/Anchorage",
        "AST": "America/Halifax America/Puerto_Rico Asia/Riyadh",
        "ADT": "America/Halifax",
        "NST NDT": "America/St_Johns",
        "BRT": "America/Sao_Paulo",
        "BST": "Europe/London Asia/Dhaka",
        "WET WEST": "Europe/Lisbon",
        "CET CEST MEZ MESZ": "Europe/Berlin",
        "EET EEST": "Europe/Athens",
        "MSK": "Europe/Moscow",
        "IST": "Asia/Kolkata Europe/Dublin Asia/Jerusalem",
        "IDT": "Asia/Jerusalem",
        "IRST": "Asia/Tehran",
        "PKT": "Asia/Karachi",
        "WIB": "Asia/Jakarta",
        "SGT": "Asia/Singapore",
        "HKT": "Asia/Hong_Kong",
        "JST": "Asia/Tokyo",
        "KST": "Asia/Seoul",
        "WAT": "Africa/Lagos",
        "SAST": "Africa/Johannesburg",
        "EAT": "Africa/Nairobi",
        "AWST": "Australia/Perth",
        "ACST": "Australia/Adelaide Australia/Darwin",
        "ACDT": "Australia/Adelaide",
        "AEST": "Australia/Sydney Australia/Brisbane",
        "AEDT": "Australia/Sydney",
        "NZST NZDT": "Pacific/Auckland",
    }.items()
    for abbreviation in abbreviations.split()
}
# The others, such as Brazil/East and US/Central, or Antarctica's stations, name no cities.
_AREAS = ("africa", "america", "asia", "atlantic", "australia", "europe", "indian", "pacific")
# Without its area, each of these is also a place with other rules.
_AMBIGUOUS = frozenset(
    name
    for names in (
        "north south west victoria currie samoa chatham norfolk johnston midway wake easter",
        "christmas cocos cordoba rosario merida santiago santarem belem boavista lapaz antigua",
        "grenada montserrat ensenada santaisabel creston dawson nassau virgin stjohns stthomas",
        "sthelena stanley jersey tripoli hebron",
    )
    for name in names.split()
)
_USE_A_NAME = "use a name such as 'Continent/City' from the IANA list, for the place that you mean"


@cache
def zone_names() -> dict[str, str]:
    """Every zone's name, by its lower case."""
    return {name.lower(): name for name in sorted(available_timezones())}


def advice_on(key: str) -> str:
    """The rest of a sentence that starts with the refused name."""
    if zones := _ABBREVIATIONS.get(key.upper()):
        choice = " or ".join(map(repr, zones))
        if key.upper() in ("EST", "MST"):
            return f"is a fixed offset with no summer time; name the place, such as {choice}"
        return f"is an abbreviation, not a timezone; name the place, such as {choice}"
    if offset := re.fullmatch(r"(?i)(etc/)?(?:gmt|utc)?_?([+-])_?(\d\d?):?([0-5]\d)?", key):
        return _on_offset(bool(offset[1]), offset[2], int(offset[3]), offset[4] or "00")
    if meant := _misspelt(key.lower()):
        return f"is not a timezone; did you mean {meant!r}?"
    return f"is not a timezone; {_USE_A_NAME}"


def is_seasonal(abbreviation: str, offset: timedelta) -> bool:
    """Whether a place goes by this abbreviation and offset for only part of the year."""
    return any({offset} < set(_offsets(zone)) for zone in _ABBREVIATIONS.get(abbreviation, ()))


def _on_offset(etc: bool, sign: str, hours: int, minutes: str) -> str:
    if hours > 14:
        return f"is not a timezone; {_USE_A_NAME}"
    ahead, behind = (f"'UTC{each}{hours:02}:{minutes}'" for each in "+-")
    if etc:
        problem = (
            f"is {'behind' if sign == '+' else 'ahead of'} UTC, though its sign says otherwise"
        )
    else:
        problem = "is an offset whose sign programs read in opposite ways"
    return f"{problem}; {_USE_A_NAME}, or for a fixed offset {ahead} (ahead) or {behind} (behind)"


def _misspelt(key: str) -> str | None:
    """The zone whose name is one typo away. Mumbai does not count as a typo for Dubai."""
    typed = _letters(key)
    area, _, city = key.rpartition("/")
    found = []
    for lower, name in zone_names().items():
        if lower.count("/") == 0 or lower.startswith("etc/"):
            continue
        its_area, _, its_city = lower.rpartition("/")
        if area:
            near = _is_typo(area, its_area) and _is_typo(city, its_city)
        else:
            near = typed == _letters(its_city) and its_area in _AREAS and typed not in _AMBIGUOUS
        if near or typed == _letters(lower):
            found.append(name)
    return found[-1] if len({_offsets(name) for name in found}) == 1 else None


def _is_typo(typed: str, right: str) -> bool:
    """Whether at most one letter is missing, extra, out of order or, in a long name, wrong."""
    typed, right = _letters(typed), _letters(right)
    if typed == right or min(len(typed), len(right)) < 4 or abs(len(typed) - len(right)) > 1:
        return typed == right
    at = next(i for i in range(len(typed) + 1) if typed[i : i + 1] != right[i : i + 1])
    typed_rest, right_rest = typed[at:], right[at:]
    return (
        typed_rest[1:] == right_rest
        or typed_rest == right_rest[1:]
        or typed_rest[1::-1] + typed_rest[2:] == right_rest
        or (typed_rest[1:] == right_rest[1:] and at > 0 and len(right) > 5)
    )


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name))


def _offsets(name: str) -> tuple[timedelta | None, ...]:
    """A zone's offsets through a year that is far enough off to follow its regular rules."""
    zone, start = ZoneInfo(name), datetime(2100, 1, 1)
    return tuple(zone.utcoffset(start + timedelta(weeks=week)) for week in range(52))
