"""Sending a message through Apprise. Its URLs are secrets, so no error quotes one."""

import re
from datetime import timedelta
from urllib.parse import unquote

from apprise import Apprise, AppriseAsset, NotifyBase

from scheduler_core.errors import SchedulerError

UNUSABLE = "Apprise cannot use this URL"
_SHORTEST_SECRET = 4


def is_usable(url: str) -> bool:
    return _service(url) is not None


def notify(url: str, title: str, body: str, tone: str, limit: timedelta) -> None:
    """`tone` is info, success, warning or failure."""
    if (service := _service(url)) is None:
        raise SchedulerError(UNUSABLE)
    # Without the format, a task's name would be sent as HTML or Markdown.
    result = Apprise(service).notify(body, title, tone, "text", timeout=limit.total_seconds())
    if not result:
        said = " ".join(dict.fromkeys(entry.message for entry in result.logs()))
        raise SchedulerError(_without_parts_of(url, " ".join(said.split())) or "it was not taken")


def _service(url: str) -> NotifyBase | None:
    try:
        return Apprise.instantiate(url, AppriseAsset(app_id="Tickboard", app_desc="Tickboard"))
    except ValueError:
        return None


def _without_parts_of(url: str, text: str) -> str:
    """Any part may be the secret: some services put their token where the host would be."""
    parts = re.split(r"[/:@?&=,]", url.partition("://")[2])
    for part in sorted({*parts, *map(unquote, parts)}, key=len, reverse=True):
        if len(part) >= _SHORTEST_SECRET:
            text = re.sub(rf"(?<![A-Za-z]){re.escape(part)}(?![A-Za-z])", "…", text)
    return text
