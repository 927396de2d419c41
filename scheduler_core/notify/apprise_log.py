"""Why Apprise could not send a message. It gives the reason only in its log."""

import errno
import logging
import re
import smtplib
import socket
import ssl
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import unquote

from scheduler_core.notify.send_failure import (
    Failure,
    Fault,
    error_chain,
    is_size_error,
    smtp_reply,
)
from scheduler_core.text import MIN_SECRET_LENGTH

_MAX_REASON_LENGTH = 400
_FAULT_BY_STATUS: dict[str, Fault] = {
    **dict.fromkeys(("400", "406", "413", "414", "415", "422", "431", "451"), "message"),
    "429": "destination",
}
_UNREACHABLE = (errno.ECONNREFUSED, errno.EHOSTUNREACH, errno.ENETUNREACH)


class ServiceLog(logging.Logger):
    """The logger of one send. The app's logging neither silences it nor sees its secrets."""

    def __init__(self, url: str) -> None:
        super().__init__("apprise")
        self._url = url
        self._messages: list[str] = []
        self._errors: list[BaseException] = []

    def isEnabledFor(self, level: int) -> bool:
        return level >= logging.WARNING

    def handle(self, record: logging.LogRecord) -> None:
        # A plugin says only "a connection error occurred", but says it while handling the error.
        # Old releases also log, on the way, that they have no translation for the locale.
        if record.module not in ("AppriseLocale", "locale"):
            self._errors += error_chain(sys.exception())
        if record.levelno >= logging.WARNING:
            self._messages.append(record.getMessage())

    @contextmanager
    def capture_shared_logger(self) -> Iterator[None]:
        """Also collect this thread's records from the shared logger, which newer plugins use."""
        _shared_logger_filter.begin(self)
        try:
            yield
        finally:
            _shared_logger_filter.end()

    def failure(self) -> Failure:
        logged = " ".join(dict.fromkeys(self._messages))
        status = re.search(r"error=(\d{3})\b", logged)
        fault = _FAULT_BY_STATUS.get(status[1], "unknown") if status else "unknown"
        for error in self._errors:
            if found := _explain(error):
                logged, fault = f"{logged.rstrip('.')}: {found.reason}", found.fault
                break
        reason = _without_parts_of(self._url, " ".join(logged.split()))
        return Failure(reason[:_MAX_REASON_LENGTH] or "it was not taken", fault)


class _SharedLoggerFilter(logging.Filter):
    """Opens the shared logger to debug records while we send, and keeps them from the app."""

    def __init__(self) -> None:
        self._shared = logging.getLogger("apprise")
        self._lock = threading.Lock()
        self._by_thread: dict[int, ServiceLog] = {}
        self._own_level = self._effective_level = logging.NOTSET

    def begin(self, log: ServiceLog) -> None:
        with self._lock:
            if not self._by_thread:
                self._own_level = self._shared.level
                self._effective_level = self._shared.getEffectiveLevel()
                self._shared.addFilter(self)
                self._shared.setLevel(logging.DEBUG)
            self._by_thread[threading.get_ident()] = log

    def end(self) -> None:
        with self._lock:
            del self._by_thread[threading.get_ident()]
            if not self._by_thread:
                self._shared.setLevel(self._own_level)
                self._shared.removeFilter(self)

    def filter(self, record: logging.LogRecord) -> bool:
        if log := self._by_thread.get(threading.get_ident()):
            log.handle(record)
            return False
        return record.levelno >= self._effective_level


_shared_logger_filter = _SharedLoggerFilter()


def _explain(error: BaseException) -> Failure | None:
    """This never uses the text of an HTTP library's error, which quotes the URL."""
    match error:
        case ssl.SSLCertVerificationError():
            return Failure(f"its certificate is refused ({error.verify_message})", "destination")
        case ssl.SSLError():
            return Failure(f"TLS failed ({error.reason})")
        case smtplib.SMTPRecipientsRefused():
            return _smtp_answer(error, *next(iter(error.recipients.values())))
        case smtplib.SMTPResponseException():
            return _smtp_answer(error, error.smtp_code, error.smtp_error)
        case smtplib.SMTPException():
            return Failure(str(error))
        case TimeoutError():
            return Failure("it timed out")
        case OSError(strerror=str(words)):
            is_unreachable = isinstance(error, socket.gaierror) or error.errno in _UNREACHABLE
            return Failure(words, "destination" if is_unreachable else "unknown")
    return None


def _smtp_answer(error: BaseException, code: int, reply: bytes | str) -> Failure:
    fault: Fault = "destination"
    if isinstance(error, smtplib.SMTPDataError):
        fault = "message" if code >= 500 else "unknown"
    reason = f"the server answered {smtp_reply(code, reply)}"
    # A full mailbox answers 552 too, before it has seen any message.
    if is_size_error(code, reply) and not isinstance(error, smtplib.SMTPRecipientsRefused):
        fault = "message"
    return Failure(reason, fault)


def _without_parts_of(url: str, text: str) -> str:
    """Any part may be the secret: some services put their token where the host would be."""
    parts = re.split(r"[/:@?&=,]", url.partition("://")[2])
    for part in sorted({*parts, *map(unquote, parts)}, key=len, reverse=True):
        if len(part) >= MIN_SECRET_LENGTH:
            text = re.sub(rf"(?<![A-Za-z]){re.escape(part)}(?![A-Za-z])", "…", text)
    return text
