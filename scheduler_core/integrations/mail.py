"""Mailing a run's output over SMTP."""

import smtplib
import ssl
from collections.abc import Sequence
from dataclasses import dataclass, field
from email.message import EmailMessage
from email.utils import formataddr, formatdate, make_msgid
from urllib.parse import parse_qsl, unquote, urlsplit

from flask import Flask

from scheduler_core.errors import SchedulerError, SettingError
from scheduler_core.settings import Settings, SettingSource, parse_switch
from scheduler_core.store.records import Run

_TIMEOUT_SECONDS = 20


@dataclass(frozen=True)
class MailServer:
    host: str
    # Zero means the protocol's usual one.
    port: int
    implicit_tls: bool
    starttls: bool
    username: str | None
    password: str = field(repr=False)
    sender: str | None


def mail_server(app: Flask, settings: Settings) -> MailServer:
    """From SCHEDULE_MAIL_URL, else from the keys that Flask-Mail reads."""
    get = SettingSource(app).get
    sender = get("MAIL_DEFAULT_SENDER", lambda v: v if isinstance(v, str) else formataddr(v), None)
    if settings.mail_url:
        try:
            return _from_url(settings.mail_url, sender)
        except ValueError:
            raise SettingError(
                "SCHEDULE_MAIL_URL is not a URL such as "
                "smtp://user:password@host:587?from=cron@example.com"
            ) from None
    if (host := get("MAIL_SERVER", str, None)) is None:
        raise SettingError("neither SCHEDULE_MAIL_URL nor MAIL_SERVER is set")
    return MailServer(
        host=host,
        port=get("MAIL_PORT", int, 0),
        implicit_tls=get("MAIL_USE_SSL", parse_switch, False),
        starttls=get("MAIL_USE_TLS", parse_switch, False),
        username=get("MAIL_USERNAME", str, None),
        password=get("MAIL_PASSWORD", str, ""),
        sender=sender,
    )


def _from_url(text: str, default_sender: str | None) -> MailServer:
    url = urlsplit(text)
    if url.scheme not in ("smtp", "smtps") or not url.hostname:
        raise ValueError(url.scheme)
    query = dict(parse_qsl(url.query.replace("+", "%2B")))
    return MailServer(
        host=url.hostname,
        port=url.port or 0,
        implicit_tls=url.scheme == "smtps",
        # A password never travels in the clear unless the URL says so.
        starttls=parse_switch(query.get("tls", bool(url.username))),
        username=unquote(url.username or "") or None,
        password=unquote(url.password or ""),
        sender=query.get("from", default_sender),
    )


def mail_output(app: Flask, settings: Settings, addresses: Sequence[str], run: Run) -> None:
    server = mail_server(app, settings)
    message = EmailMessage()
    message["Subject"] = f"{run.name} {run.status.replace('_', ' ')} on {run.host}"
    message["From"] = server.sender or f"tickboard@{settings.host}"
    message["To"] = ", ".join(addresses)
    message["Date"] = formatdate(usegmt=True)
    message["Message-ID"] = make_msgid(domain=settings.host)
    message["Auto-Submitted"] = "auto-generated"
    ending = f"\n[{run.reason}]\n" if run.reason else ""
    # Quoted-printable passes servers that refuse long lines or 8-bit text.
    message.set_content(run.output + ending, cte="quoted-printable")
    try:
        _send(server, message)
    except OSError as error:
        raise SchedulerError(f"{server.host}: {error}") from None


def _send(server: MailServer, message: EmailMessage) -> None:
    if server.implicit_tls:
        tls = ssl.create_default_context()
        smtp: smtplib.SMTP = smtplib.SMTP_SSL(
            server.host, server.port, timeout=_TIMEOUT_SECONDS, context=tls
        )
    else:
        smtp = smtplib.SMTP(server.host, server.port, timeout=_TIMEOUT_SECONDS)
    with smtp:
        if server.starttls and not server.implicit_tls:
            smtp.starttls(context=ssl.create_default_context())
        if server.username:
            smtp.login(server.username, server.password)
        if refused := smtp.send_message(message):
            raise SchedulerError(f"{server.host} refused {', '.join(refused)}")
