"""Template filters for times, sizes and text. Times are in the configured zone."""

import hashlib
import re
from datetime import datetime, timedelta

from markupsafe import Markup

from scheduler_core.text import counted
from scheduler_core.timing.durations import format_duration
from scheduler_core.timing.zones import find_zone
from scheduler_core.web.context import current

_SECOND = timedelta(seconds=1)
_DAYS = {-1: "Yesterday", 0: "Today", 1: "Tomorrow"}


def when(instant: datetime, now: datetime | None = None, *, inline: bool = False) -> str:
    """Such as "Today 03:00" or "Mon 8 Mar 03:00:15"; `inline` is for the middle of a sentence."""
    now = now or current.local_now
    local, today = instant.astimezone(now.tzinfo), now.date()
    day = _DAYS.get((local.date() - today).days)
    if day is None:
        year = f" {local.year}" if local.year != today.year else ""
        day = f"{local:%a} {local.day} {local:%b}{year}"
    elif inline:
        day = day.lower()
    return f"{day} {local.time().isoformat('seconds' if local.second else 'minutes')}"


def span(first: datetime, last: datetime) -> str:
    """For the middle of a sentence."""
    return " to ".join(when(each, inline=True) for each in dict.fromkeys((first, last)))


def typed(instant: datetime) -> str:
    """For a field or an address. It names one second, also in an hour that the clock repeats."""
    return instant.astimezone(current.zone).isoformat(" ")


def exactly(instant: datetime) -> str:
    return f"{instant.astimezone(current.zone):%Y-%m-%d %H:%M:%S %Z}"


def zone(instant: datetime) -> str:
    return instant.astimezone(current.zone).tzname() or ""


def in_other_zone(instant: datetime, key: str) -> str | None:
    """None if the clocks there show the same. It says no "Today", which may differ there."""
    local = instant.astimezone(find_zone(key))
    if local.utcoffset() == instant.astimezone(current.zone).utcoffset():
        return None
    clock = local.time().isoformat("seconds" if local.second else "minutes")
    return f"{local:%a} {local.day} {local:%b} {clock} {local.tzname()}"


def age(instant: datetime) -> str:
    """How far the instant is from now. Seconds are dropped once they no longer matter."""
    seconds = int(abs((current.now - instant).total_seconds()))
    return format_duration(timedelta(seconds=seconds if seconds < 60 else seconds // 60 * 60))


def relative(instant: datetime) -> str:
    if abs(current.now - instant) < _SECOND:
        return "now" if instant > current.now else "just now"
    return f"in {age(instant)}" if instant > current.now else f"{age(instant)} ago"


def ago(instant: datetime) -> str:
    """In the largest unit only, for a narrow column."""
    is_now = abs(current.now - instant) < _SECOND
    return "just now" if is_now else f"{' '.join(age(instant).split()[:2])} ago"


def duration(length: timedelta | None) -> str:
    if length is None:
        return "–"
    seconds = length.total_seconds()
    return f"{seconds:.1f} s" if 1 <= seconds < 9.95 else format_duration(length)


def size(bytes_: int) -> str:
    for unit, factor in (("GiB", 2**30), ("MiB", 2**20), ("KiB", 2**10)):
        if bytes_ >= factor:
            return f"{bytes_ / factor:.1f} {unit}"
    return counted(bytes_, "byte")


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def with_whole_dates(text: str) -> Markup:
    """A narrow column would break a date at its hyphens."""
    parts, whole = re.split(r"(\d{4}-\d\d-\d\d)", text), Markup('<span class="whole">{}</span>')
    return Markup().join(whole.format(part) if n % 2 else part for n, part in enumerate(parts))


def element_id(name: str) -> str:
    """The same for a name at each refresh, and safe in a selector."""
    return hashlib.blake2b(name.encode(errors="replace"), digest_size=8).hexdigest()


def with_code(text: str) -> Markup:
    """Messages are written for a terminal too, with commands between backticks."""
    parts = text.split("`")
    if len(parts) % 2 == 0:
        return Markup.escape(text)
    code = Markup("<code>{}</code>")
    return Markup().join(code.format(part) if n % 2 else part for n, part in enumerate(parts))
