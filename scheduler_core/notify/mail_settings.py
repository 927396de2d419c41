"""Which mail server to use: that of SCHEDULE_MAIL_URL, or else that of Flask-Mail's settings."""

import re
import ssl
from collections.abc import Callable
from dataclasses import dataclass, field
from email.utils import formataddr
from typing import Any, TypeVar
from urllib.parse import parse_qsl, unquote, urlsplit

from flask import Flask

from scheduler_core.errors import SettingError
from scheduler_core.settings import FALSE_WORDS, Settings, SettingSource, parse_bool, path_in

T = TypeVar("T")

# By key: the attribute of Flask-Mail's state, and what it holds when the key is not set.
_FLASK_MAIL = {
    "MAIL_SERVER": ("server", "127.0.0.1"),
    "MAIL_PORT": ("port", 25),
    "MAIL_USE_TLS": ("use_tls", False),
    "MAIL_USE_SSL": ("use_ssl", False),
    "MAIL_USERNAME": ("username", None),
    "MAIL_PASSWORD": ("password", None),
    "MAIL_DEFAULT_SENDER": ("default_sender", None),
    "MAIL_SUPPRESS_SEND": ("suppress", False),
}


@dataclass(frozen=True)
class MailServer:
    host: str
    port: int
    implicit_tls: bool
    starttls: bool
    # None means no login.
    username: str | None
    password: str = field(repr=False)
    sender: str | None
    # None where no TLS is used.
    tls: ssl.SSLContext | None
    is_from_url: bool = False
    # What else may explain a failure.
    remark: str = ""


class _FlaskMailSettings:
    """Reads Flask-Mail's own state first, since `init_mail` need not be given the app's config."""

    def __init__(self, app: Flask) -> None:
        self._config = app.config
        self._source = SettingSource(app)
        extension = app.extensions.get("mail")
        state = getattr(extension, "state", extension)
        self.state: Any = state if hasattr(state, "suppress") else None

    def get(self, key: str, parse: Callable[[Any], T], default: T) -> T:
        if (value := self._given(key)) is None:
            # Unlike Flask-Mail, we read the environment for keys that the app leaves unset.
            return self._source.get(key, parse, default)
        try:
            return default if value == "" else parse(value)
        except (ValueError, TypeError) as error:
            raise SettingError(f"{key}: {error}") from None

    def is_on(self, key: str, default: bool = False) -> bool:
        """On if the state or the config says so, since that is safer for TLS and suppression."""
        return bool(self._in_state(key)) or self._source.get(key, parse_bool, default)

    def remark_on(self, *keys: str) -> str:
        return "".join(
            f" ({key} is the text {value!r}, which Flask-Mail takes as true)"
            for key in keys
            if _reads_as_off(value := self._in_state(key))
        )

    def _given(self, key: str) -> Any:
        value = self._in_state(key)
        return self._config.get(key) if value is None else value

    def _in_state(self, key: str) -> Any:
        """None for a key that Flask-Mail did not get, as when the app sets it after `Mail(app)`."""
        attribute, unset = _FLASK_MAIL[key]
        value = getattr(self.state, attribute, unset)
        return None if value == unset else value


def suppression(app: Flask, settings: Settings) -> str | None:
    """Why the app sends no mail. SCHEDULE_MAIL_URL is for Tickboard alone, and always sends."""
    if settings.mail_url:
        return None
    keys, key = _FlaskMailSettings(app), "MAIL_SUPPRESS_SEND"
    # As in Flask-Mail, TESTING is only the default: even None overrides it.
    is_unset = key not in app.config
    testing = is_unset and bool(app.testing)
    if not keys.is_on(key, testing and not _reads_as_off(app.testing)):
        return None
    return "TESTING is on" if testing else f"{key} is on{keys.remark_on(key)}"


def mail_server(app: Flask, settings: Settings) -> MailServer:
    keys = _FlaskMailSettings(app)
    if settings.mail_url:
        try:
            return _from_url(app, settings.mail_url, keys)
        except ValueError:
            raise SettingError(
                "SCHEDULE_MAIL_URL is not a URL such as "
                "smtp://user:password@host:587?from=cron@example.com"
            ) from None
    if not (host := keys.get("MAIL_SERVER", _stripped, "")):
        # An app with no trace of mail settings has not chosen the default server.
        uses_mail = keys.state or any(keys.get(key, lambda _: True, False) for key in _FLASK_MAIL)
        is_blank = not (keys.state.server if keys.state else "MAIL_SERVER" not in app.config)
        if is_blank or not uses_mail:
            raise SettingError("neither SCHEDULE_MAIL_URL nor MAIL_SERVER is set")
    implicit_tls, starttls = keys.is_on("MAIL_USE_SSL"), keys.is_on("MAIL_USE_TLS")
    # Flask-Mail stays on 25 even for SSL, unless its port is None or 0.
    stays_on_25 = keys.state and keys.state.use_ssl and keys.state.port
    password = keys.get("MAIL_PASSWORD", str, "")
    return MailServer(
        host=host or "127.0.0.1",
        port=keys.get("MAIL_PORT", _port, 0) or _usual_port(implicit_tls and not stays_on_25),
        implicit_tls=implicit_tls,
        starttls=starttls,
        username=(keys.get("MAIL_USERNAME", _stripped, "") or None) if password else None,
        password=password,
        sender=keys.get("MAIL_DEFAULT_SENDER", _sender, None),
        tls=_tls_context(app) if implicit_tls or starttls else None,
        remark=keys.remark_on("MAIL_USE_SSL", "MAIL_USE_TLS"),
    )


def _from_url(app: Flask, text: str, keys: _FlaskMailSettings) -> MailServer:
    url = urlsplit(text)
    if url.scheme not in ("smtp", "smtps") or not url.hostname:
        raise ValueError(url.scheme)
    query = dict(parse_qsl(url.query.replace("+", "%2B")))
    implicit_tls = url.scheme == "smtps"
    # A password never travels in the clear unless the URL says so.
    starttls = parse_bool(query.get("tls", bool(url.username)))
    return MailServer(
        host=url.hostname,
        port=url.port or _usual_port(implicit_tls),
        implicit_tls=implicit_tls,
        starttls=starttls,
        username=unquote(url.username or "") or None,
        password=unquote(url.password or ""),
        sender=_sender(query.get("from", "")) or keys.get("MAIL_DEFAULT_SENDER", _sender, None),
        tls=_tls_context(app) if implicit_tls or starttls else None,
        is_from_url=True,
    )


def _tls_context(app: Flask) -> ssl.SSLContext:
    get = SettingSource(app).get
    context = ssl.create_default_context()
    if path := get("SCHEDULE_MAIL_CA_FILE", path_in(app), None):
        try:
            context.load_verify_locations(path)
        except OSError as error:
            cause = "it holds no PEM certificate" if isinstance(error, ssl.SSLError) else error
            raise SettingError(f"SCHEDULE_MAIL_CA_FILE: cannot use {path}: {cause}") from None
        # The file may be the server's own certificate, and home-made ones are seldom strict.
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if not get("SCHEDULE_MAIL_VERIFY", parse_bool, True):
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    return context


def _reads_as_off(value: Any) -> bool:
    return isinstance(value, str) and value.strip().lower() in FALSE_WORDS


def _usual_port(implicit_tls: bool) -> int:
    return 465 if implicit_tls else 25


def _stripped(value: Any) -> str:
    return str(value).strip()


def _port(value: Any) -> int:
    digits = _stripped(value)
    if digits and not (digits.isdecimal() and int(digits) < 2**16):
        raise ValueError(f"{value!r} is not a port number")
    return int(digits or 0)


def _sender(value: Any) -> str | None:
    """An address, "Name <address>", or a pair of the two. A name may be a lazy translation."""
    if isinstance(value, tuple | list):
        if len(value) != 2:
            raise ValueError("is neither an address nor a pair of a name and an address")
        name, address = value
    elif named := re.fullmatch(r'"?(.*?)"?\s*<([^<>]*)>', _stripped(value)):
        name, address = named.groups()
    else:
        name, address = "", value
    local, at, domain = _stripped(address or "").partition("@")
    address = f"{local}{at}{domain.encode('idna').decode()}"
    if not address.isascii():
        return address
    return formataddr((" ".join(str(name or "").split()), address)) if address else None
