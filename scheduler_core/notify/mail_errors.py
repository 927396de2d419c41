"""What went wrong with a mail server, and which setting to change."""

import smtplib
import socket
import ssl
from typing import Literal

from scheduler_core.notify.mail_settings import MailServer
from scheduler_core.notify.send_failure import error_chain, is_size_error, smtp_reply
from scheduler_core.text import hide_secrets

# OpenSSL's codes for a certificate that names another host or address, or is out of date.
_OTHER_NAME, _OUT_OF_DATE = (62, 64), (9, 10)
_NEEDS_TLS_OR_LOGIN = (530, 538)

Step = Literal["connect", "starttls", "login", "send"]


def explain(server: MailServer, error: Exception, step: Step) -> str:
    reason = _reason(server, error, step) + server.remark
    return f"{server.host}:{server.port}: {hide_secrets(reason, [server.password])}"


def _reason(server: MailServer, error: Exception, step: Step) -> str:
    def setting(in_url: str, keys: str) -> str:
        return f"{in_url} in SCHEDULE_MAIL_URL" if server.is_from_url else keys

    address = setting("the host and port", "MAIL_SERVER and MAIL_PORT")
    login = setting("the user and password", "MAIL_USERNAME and MAIL_PASSWORD")
    starttls = setting("smtp:// with ?tls=true", "MAIL_USE_TLS without MAIL_USE_SSL")
    implicit_tls = setting("smtps://", "MAIL_USE_SSL")
    plain = setting("set ?tls=false", "turn MAIL_USE_TLS off")
    is_encrypted, was_greeted = server.tls is not None, step != "connect"
    match error:
        case ssl.SSLCertVerificationError():
            return _certificate(error, setting("the host", "MAIL_SERVER"))
        case ssl.SSLError() if not was_greeted:
            return f"TLS failed ({error.reason}). If this port expects STARTTLS, use {starttls}"
        case smtplib.SMTPAuthenticationError() if error.smtp_code not in _NEEDS_TLS_OR_LOGIN:
            return f"the login was refused ({_answer(error)}). Check {login}"
        case UnicodeEncodeError() if was_greeted:
            return f"Python can log in with ASCII characters only. Check {login}"
        case smtplib.SMTPNotSupportedError() if step == "starttls":
            return (
                "the server does not offer STARTTLS. Use a port that does, usually 587, "
                f"or {plain} to send in the clear"
            )
        case smtplib.SMTPNotSupportedError() if step == "login":
            fix = f"Remove {login}" if is_encrypted else f"Use {starttls}, or remove {login}"
            return f"the server offers no login on this connection. {fix}"
        case smtplib.SMTPRecipientsRefused():
            refusals = (f"{to} ({smtp_reply(*reply)})" for to, reply in error.recipients.items())
            return f"the server refused {', '.join(refusals)}"
        case smtplib.SMTPResponseException() if error.smtp_code in _NEEDS_TLS_OR_LOGIN:
            wants_tls = not is_encrypted and (server.username or "TLS" in _answer(error).upper())
            fix = f"Use {starttls}" if wants_tls else f"Set both {login.removeprefix('the ')}"
            return f"the server answered {_answer(error)}. {fix}"
        case smtplib.SMTPResponseException() if is_size_error(error.smtp_code, error.smtp_error):
            return f"even a short mail was refused ({_answer(error)})"
        case smtplib.SMTPSenderRefused():
            sender = setting("?from=", "MAIL_DEFAULT_SENDER")
            return f"the sender {error.sender} was refused ({_answer(error)}). Check {sender}"
        case smtplib.SMTPResponseException():
            return f"the server answered {_answer(error)}"
        case smtplib.SMTPServerDisconnected() if not (was_greeted or server.implicit_tls):
            return (
                f"the server sent no greeting ({error_chain(error)[-1]}). "
                f"If this port expects TLS from the start, as 465 does, use {implicit_tls}"
            )
        case ConnectionError() | TimeoutError() | socket.gaierror() if not was_greeted:
            return f"cannot connect ({error.strerror or error}). Check {address}"
    return str(error)


def _certificate(error: ssl.SSLCertVerificationError, host: str) -> str:
    fix = "Set SCHEDULE_MAIL_CA_FILE to a PEM file of that certificate or of its issuer"
    if error.verify_code in _OTHER_NAME:
        fix = f"Set {host} to a name that the certificate lists"
    elif error.verify_code in _OUT_OF_DATE:
        fix = "Renew it"
    return (
        f"the server's certificate is not accepted ({error.verify_message.rstrip('.')}). {fix}, "
        "or set SCHEDULE_MAIL_VERIFY=false to accept any certificate"
    )


def _answer(error: smtplib.SMTPResponseException) -> str:
    return smtp_reply(error.smtp_code, error.smtp_error)
