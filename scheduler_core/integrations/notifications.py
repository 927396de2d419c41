"""Sending a message through Apprise. Its URLs are secrets, so no error quotes one."""

from datetime import timedelta
from inspect import signature
from threading import Thread
from typing import Any

from apprise import Apprise, AppriseAsset, NotifyBase, NotifyFormat

from scheduler_core.integrations.apprise_log import ServiceLog
from scheduler_core.integrations.send_failure import Failure
from scheduler_core.timing.durations import format_duration

UNUSABLE = Failure("Apprise cannot use this URL", "destination")


class Service:
    """What one URL leads to."""

    def __init__(self, url: str, plugin: NotifyBase) -> None:
        self._url = url
        self._plugin = plugin

    def notify(self, title: str, body: str, tone: str, limit: timedelta) -> Failure | None:
        """`tone` is info, success, warning or failure."""
        log = self._plugin.logger = ServiceLog(self._url)
        taken = []

        def send() -> None:
            with log.overhearing():
                # Without the format, a task's name would be sent as HTML or Markdown.
                taken.append(Apprise(self._plugin).notify(body, title, tone, NotifyFormat.TEXT))

        # Older releases have no time limit of their own.
        thread = Thread(target=send, daemon=True)
        thread.start()
        thread.join(limit.total_seconds())
        if thread.is_alive():
            return Failure(f"gave no answer within {format_duration(limit)}")
        return None if any(taken) else log.failure()


def find_service(url: str) -> Service | None:
    options: dict[str, Any] = {"app_id": "Tickboard", "app_desc": "Tickboard"}
    if "service_timeout" in signature(AppriseAsset).parameters:
        # With a limit of its own, Apprise sends from a thread that the process waits for at exit.
        options["service_timeout"] = 0
    try:
        plugin = Apprise.instantiate(url, AppriseAsset(**options))
    except (ValueError, TypeError, AttributeError):
        # Not every plugin survives a malformed URL.
        return None
    return None if plugin is None else Service(url, plugin)
