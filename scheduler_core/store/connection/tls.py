"""The TLS options of a database URL, as any client spells them."""

import re
import ssl
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import URL

from scheduler_core.errors import SettingError
from scheduler_core.settings import FALSE_WORDS, TRUE_WORDS
from scheduler_core.store.connection.url_options import normalize, pop_options


class NoTlsError(ConnectionError):
    """The driver connected without TLS, because the server has none."""


class Mode(IntEnum):
    """By MySQL's names, weakest first."""

    DISABLED = 1
    PREFERRED = 2
    REQUIRED = 3
    VERIFY_CA = 4
    VERIFY_IDENTITY = 5


def _yes_or_no(on: Mode | None, off: Mode | None) -> dict[str, Mode | None]:
    return dict.fromkeys(TRUE_WORDS, on) | dict.fromkeys(FALSE_WORDS, off)


_MODES: dict[str, Mode | None] = {
    **dict.fromkeys(("disable", "disabled"), Mode.DISABLED),
    **dict.fromkeys(("allow", "prefer", "preferred"), Mode.PREFERRED),
    **dict.fromkeys(("require", "required", "noverify", "skipverify"), Mode.REQUIRED),
    "verifyca": Mode.VERIFY_CA,
    **dict.fromkeys(("verifyfull", "verifyidentity"), Mode.VERIFY_IDENTITY),
}
# What each value of each option asks for. Of several options, the strictest holds.
_OPTIONS: dict[str, dict[str, Mode | None]] = {
    "sslmode": _MODES,
    "ssl": {
        **_MODES,
        **_yes_or_no(Mode.REQUIRED, Mode.DISABLED),
        '{"rejectunauthorized":true}': Mode.VERIFY_IDENTITY,
        '{"rejectunauthorized":false}': Mode.REQUIRED,
    },
    "tls": _MODES | _yes_or_no(Mode.VERIFY_IDENTITY, Mode.DISABLED),
    "sslaccept": {"strict": Mode.VERIFY_IDENTITY, "acceptinvalidcerts": Mode.REQUIRED},
    "usessl": _yes_or_no(Mode.REQUIRED, Mode.DISABLED),
    "requiressl": _yes_or_no(Mode.REQUIRED, None),
    "ssldisabled": _yes_or_no(Mode.DISABLED, None),
    "sslverifycert": _yes_or_no(Mode.VERIFY_CA, Mode.REQUIRED),
    "verifyservercertificate": _yes_or_no(Mode.VERIFY_CA, None),
    "sslverifyidentity": _yes_or_no(Mode.VERIFY_IDENTITY, Mode.REQUIRED),
    "sslcheckhostname": _yes_or_no(Mode.VERIFY_IDENTITY, Mode.REQUIRED),
}
# These say not to check the certificate, even against an authority that the URL names.
_NOT_VERIFYING = re.compile(
    r"(sslverifycert|verifyservercertificate)=(false|0|no|off)"
    r'|.*=(noverify|skipverify|acceptinvalidcerts|\{"rejectunauthorized":false\})'
)
# How the drivers say that a server has no TLS.
_NO_TLS = re.compile(r"server (does not|doesn't) support (SSL|it)|Server refuses SSL")
_DETAILS = {
    "sslca": "ca",
    "sslrootcert": "ca",
    "sslcapath": "capath",
    "sslcert": "cert",
    "sslkey": "key",
    "sslkeypassword": "password",
    "sslpassword": "password",
    "sslcipher": "cipher",
}


class Tls(NamedTuple):
    # None leaves it to the driver.
    mode: Mode | None
    # Files, a password and ciphers, under the names that _DETAILS gives them.
    details: dict[str, str]

    @property
    def has_ca(self) -> bool:
        return "ca" in self.details or "capath" in self.details

    @property
    def is_required(self) -> bool:
        return self.mode >= Mode.REQUIRED if self.mode else bool(self.details)

    @property
    def is_verified(self) -> bool:
        """Whether the mode asks to check the certificate, even if no authority is named."""
        return self.mode in (Mode.VERIFY_CA, Mode.VERIFY_IDENTITY)

    def context(self) -> ssl.SSLContext:
        """For the drivers that use Python's own TLS. An authority that is named is checked."""
        details, context = self.details, ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname = self.mode is Mode.VERIFY_IDENTITY
        try:
            if self.has_ca and details.get("ca") != "system":
                context.load_verify_locations(details.get("ca"), details.get("capath"))
            elif self.is_verified:
                context.load_default_certs()
            else:
                context.verify_mode = ssl.CERT_NONE
            if "cert" in details:
                password = details.get("password", "")
                context.load_cert_chain(details["cert"], details.get("key"), password)
            if "cipher" in details:
                context.set_ciphers(details["cipher"])
        except OSError as error:
            files = [details[name] for name in ("ca", "cert", "key") if name in details]
            missing = [file for file in files if not Path(file).exists()]
            raise SettingError(
                f"SCHEDULE_DATABASE_URL: cannot set TLS up with {', '.join(missing or files)}: "
                f"{error}"
            ) from None
        return context


def pop_tls_options(url: URL) -> tuple[URL, Tls]:
    """The URL without its TLS options, and what they ask for."""
    url, stated = pop_options(url, _OPTIONS)
    modes = []
    for key, value in stated:
        meanings = _OPTIONS[normalize(key)]
        if normalize(value) not in meanings:
            raise SettingError(
                f"SCHEDULE_DATABASE_URL: {key}={value} is not understood. In its place write "
                "sslmode= with disable, prefer, require, verify-ca or verify-full."
            )
        modes.append(meanings[normalize(value)])
    url, given = pop_options(url, _DETAILS)
    details = {_DETAILS[normalize(key)]: value for key, value in given}
    if "key" not in details and any(key == "sslcert" for key, _ in given):
        # Beside Prisma's sslaccept, and for MySQL, this is the server's certificate.
        is_prismas = any(key == "sslaccept" for key, _ in stated)
        if is_prismas or url.get_backend_name() == "mysql":
            details.setdefault("ca", details.pop("cert"))
    tls = Tls(max(filter(None, modes), default=None), details)
    opts_out = any(_NOT_VERIFYING.fullmatch(normalize(f"{key}={value}")) for key, value in stated)
    if opts_out and tls.has_ca and not tls.is_verified:
        own = {name: value for name, value in details.items() if name not in ("ca", "capath")}
        return url, Tls(tls.mode or Mode.REQUIRED, own)
    if details.get("ca") == "system" and tls.mode is not Mode.DISABLED:
        # Anyone can get a certificate from a public authority, but not for this name.
        return url, Tls(Mode.VERIFY_IDENTITY, details)
    return url, tls


def is_no_tls_error(error: Exception) -> bool:
    """The one error after which a URL that prefers TLS may go on in the clear."""
    return isinstance(error, NoTlsError) or bool(_NO_TLS.search(str(error)))
