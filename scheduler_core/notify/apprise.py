"""Sending a message through Apprise. Its URLs are secrets, so no error quotes one."""

from collections.abc import Callable
from datetime import timedelta
from inspect import signature
from threading import Thread
from typing import Any

from apprise import Apprise, AppriseAsset, NotifyBase, NotifyFormat
from apprise.conversion import convert_between

from scheduler_core.notify.apprise_log import ServiceLog
from scheduler_core.notify.send_failure import Failure
from scheduler_core.timing.durations import format_duration

UNUSABLE = Failure("Apprise cannot use this URL", "destination")
# For the markup between a title and a body that share a field, and the counter of a split.
_MARKUP_BYTES = 20


class Service:
    """The service that one Apprise URL names, such as a Slack channel."""

    def __init__(self, url: str, plugin: NotifyBase) -> None:
        self._url = url
        self._plugin = plugin

    @property
    def title_limit(self) -> int:
        """This is zero where the title becomes the first line of the body."""
        return max(int(self._plugin.title_maxlen), 0)

    def fits(self, title: str, body: str) -> bool:
        """Apprise does not say which services count bytes, or count the title in. Assume both."""
        size = self._size(self._fit_line_limit(title, body))
        if title:
            size += self._size(title) + _MARKUP_BYTES
        return not 0 < int(self._plugin.body_maxlen) < size

    def notify(self, title: str, body: str, severity: str, limit: timedelta) -> Failure | None:
        """`severity` is info, success, warning or failure."""
        log = self._plugin.logger = ServiceLog(self._url)
        body = self._fit_line_limit(title, body)
        sent = []

        def send() -> None:
            with log.capture_shared_logger():
                # Without the format, a task's name would be sent as HTML or Markdown.
                sent.append(Apprise(self._plugin).notify(body, title, severity, NotifyFormat.TEXT))

        # Older releases have no time limit of their own.
        thread = Thread(target=send, daemon=True)
        thread.start()
        thread.join(limit.total_seconds())
        if thread.is_alive():
            return Failure(f"gave no answer within {format_duration(limit)}")
        if any(sent):
            return None
        return log.failure()._replace(has_several_recipients=len(self._plugin) > 1)

    def _size(self, text: str) -> int:
        """The bytes that are sent, with the service's escapes and two bytes for each line end."""
        plugin: Any = self._plugin
        # From Apprise 2, a service may have several formats, and a dialect of Markdown.
        is_new = hasattr(plugin, "resolve_format")
        form = plugin.resolve_format(NotifyFormat.TEXT) if is_new else plugin.notify_format
        convert: Callable[..., str] = convert_between
        forms = [convert(NotifyFormat.TEXT, form, text)]
        if hasattr(plugin, "dialect_convert"):
            forms.append(plugin.dialect_convert(forms[0], form))
        return max(len(each.encode(errors="replace")) + each.count("\n") for each in forms)

    def _fit_line_limit(self, title: str, body: str) -> str:
        """Join the lines if there are too many, since Apprise would drop the last ones."""
        lines = body.count("\n") + 1 + bool(title and not self.title_limit)
        if 0 < self._plugin.body_max_line_count < lines:
            return " | ".join(filter(None, body.splitlines()))
        return body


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
    if plugin is None:
        return None
    is_mail = type(plugin).__name__ == "NotifyEmail"
    if is_mail and not hasattr(plugin, "resolve_format") and "format=" not in url:
        # Old releases send HTML as one line, which mail servers refuse above 1,000 bytes.
        plugin.notify_format = NotifyFormat.TEXT
    return Service(url, plugin)
