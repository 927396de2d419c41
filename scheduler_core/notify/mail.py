"""Mailing a run's output over SMTP."""

import smtplib
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from email.message import EmailMessage
from email.utils import formatdate, make_msgid

from flask import Flask

from scheduler_core.errors import SchedulerError
from scheduler_core.notify.mail_errors import Step, explain
from scheduler_core.notify.mail_settings import MailServer, mail_server, suppression
from scheduler_core.notify.send_failure import is_size_error
from scheduler_core.settings import Settings
from scheduler_core.store.models import Run

_TIMEOUT_SECONDS = 20
_SHORTEST_OUTPUT = 200
# Some servers refuse a large mail by hanging up. For a small one, that means something else.
_LARGE_OUTPUT = 50_000


def mail_output(app: Flask, settings: Settings, addresses: Sequence[str], run: Run) -> None:
    if reason := suppression(app, settings):
        raise SchedulerError(f"it was suppressed, because {reason}")
    server = mail_server(app, settings)
    # The first mail goes to everyone. Shorter ones go only to those who refused for size.
    retry_to: list[str] | None = None
    refused: dict[str, tuple[int, bytes]] = {}
    for output in _shorter_outputs(run.output):
        message = _message(server, settings, addresses, run, output)
        with closing(_connect(server)) as smtp:
            try:
                refusals = smtp.send_message(message, to_addrs=retry_to)
            except smtplib.SMTPRecipientsRefused as error:
                refusals = error.recipients
            except OSError as error:
                problem = explain(server, error, "send")
                if not _is_about_size(error, output):
                    break
                continue
            finally:
                # The mail is already accepted or refused, so an error in QUIT does not matter.
                with suppress(OSError):
                    smtp.quit()
        refused = {to: why for to, why in refused.items() if to not in (retry_to or ())} | refusals
        if not refused:
            return
        problem = explain(server, smtplib.SMTPRecipientsRefused(refused), "send")
        if not (retry_to := [to for to, why in refusals.items() if is_size_error(*why)]):
            break
    raise SchedulerError(problem)


def _is_about_size(error: OSError, output: str) -> bool:
    if isinstance(error, smtplib.SMTPResponseException):
        return is_size_error(error.smtp_code, error.smtp_error)
    return isinstance(error, smtplib.SMTPServerDisconnected) and len(output) > _LARGE_OUTPUT


def _shorter_outputs(output: str) -> Iterator[str]:
    yield output
    kept = len(output)
    while kept > _SHORTEST_OUTPUT:
        kept //= 3
        start, end = output[: kept // 3], output[-(kept - kept // 3) :]
        yield (
            f"{start}\n\n[The output was cut here, because the whole was too large for the mail "
            f"server: {len(output) - kept:,} characters are left out. The run's log has them.]"
            f"\n\n{end}"
        )


def _message(
    server: MailServer, settings: Settings, addresses: Sequence[str], run: Run, output: str
) -> EmailMessage:
    message = EmailMessage()
    message["Subject"] = f"{run.name} {run.status.replace('_', ' ')} on {run.host}"
    message["From"] = server.sender or f"tickboard@{settings.host}"
    message["To"] = ", ".join(addresses)
    message["Date"] = formatdate(usegmt=True)
    message["Message-ID"] = make_msgid(domain=settings.host)
    message["Auto-Submitted"] = "auto-generated"
    ending = f"\n[{run.reason}]\n" if run.reason else ""
    # Quoted-printable passes servers that refuse long lines or 8-bit text.
    message.set_content(output + ending, cte="quoted-printable")
    return message


def _connect(server: MailServer) -> smtplib.SMTP:
    smtp: smtplib.SMTP | None = None
    address = server.host, server.port
    step: Step = "connect"
    try:
        if server.implicit_tls:
            smtp = smtplib.SMTP_SSL(*address, timeout=_TIMEOUT_SECONDS, context=server.tls)
        else:
            smtp = smtplib.SMTP(*address, timeout=_TIMEOUT_SECONDS)
            if server.starttls:
                step = "starttls"
                smtp.starttls(context=server.tls)
        if server.username:
            step = "login"
            smtp.login(server.username, server.password)
    except (OSError, UnicodeError) as error:
        if smtp:
            smtp.close()
        raise SchedulerError(explain(server, error, step)) from None
    return smtp
