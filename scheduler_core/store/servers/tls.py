"""What a URL asks of TLS, in whichever client's words."""

import re
from enum import IntEnum
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from sqlalchemy import URL

from scheduler_core.errors import SettingError
from scheduler_core.store.servers.options import plain, take

if TYPE_CHECKING:
    from ssl import SSLContext


class Mode(IntEnum):
    """By MySQL's names, weakest first."""

    DISABLED = 1
    PREFERRED = 2
    REQUIRED = 3
    VERIFY_CA = 4
    VERIFY_IDENTITY = 5


def _switch(on: Mode | None, off: Mode | None) -> dict[str, Mode | None]:
    yes, no = ("true", "1", "yes", "on"), ("false", "0", "no", "off")
    return dict.fromkeys(yes, on) | dict.fromkeys(no, off)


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
        **_switch(Mode.REQUIRED, Mode.DISABLED),
        '{"rejectunauthorized":true}': Mode.VERIFY_IDENTITY,
        '{"rejectunauthorized":false}': Mode.REQUIRED,
    },
    "tls": _MODES | _switch(Mode.VERIFY_IDENTITY, Mode.DISABLED),
    "sslaccept": {"strict": Mode.VERIFY_IDENTITY, "acceptinvalidcerts": Mode.REQUIRED},
    "usessl": _switch(Mode.REQUIRED, Mode.DISABLED),
    "requiressl": _switch(Mode.REQUIRED, None),
    "ssldisabled": _switch(Mode.DISABLED, None),
    "sslverifycert": _switch(Mode.VERIFY_CA, Mode.REQUIRED),
    "verifyservercertificate": _switch(Mode.VERIFY_CA, None),
    "sslverifyidentity": _switch(Mode.VERIFY_IDENTITY, Mode.REQUIRED),
    "sslcheckhostname": _switch(Mode.VERIFY_IDENTITY, Mode.REQUIRED),
}
# These say not to check the certificate, even against an authority that the URL names.
_NOT_VERIFYING = re.compile(
    r"(sslverifycert|verifyservercertificate)=(false|0|no|off)"
    r'|.*=(noverify|skipverify|acceptinvalidcerts|\{"rejectunauthorized":false\})'
)
# How the drivers say that a server has no TLS.
_NO_TLS = re.compile(r"server (does not|doesn't) (support|offer) (SSL|it)|Server refuses SSL")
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
    # By the values of _DETAILS.
    details: dict[str, str]

    @property
    def has_authority(self) -> bool:
        return "ca" in self.details or "capath" in self.details

    @property
    def is_required(self) -> bool:
        return self.mode >= Mode.REQUIRED if self.mode else bool(self.details)

    @property
    def is_verified(self) -> bool:
        """Whether or not an authority is named."""
        return self.mode in (Mode.VERIFY_CA, Mode.VERIFY_IDENTITY)

    def context(self) -> "SSLContext":
        """For the drivers that use Python's own TLS. An authority that is named is checked."""
        import ssl

        details, context = self.details, ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname = self.mode is Mode.VERIFY_IDENTITY
        try:
            if self.has_authority and details.get("ca") != "system":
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


def take_tls(url: URL) -> tuple[URL, Tls]:
    """The URL without its TLS options, and what they ask for."""
    url, stated = take(url, _OPTIONS)
    modes = []
    for key, value in stated:
        meanings = _OPTIONS[plain(key)]
        if plain(value) not in meanings:
            raise SettingError(
                f"SCHEDULE_DATABASE_URL: {key}={value} is not understood. In its place write "
                "sslmode= with disable, prefer, require, verify-ca or verify-full."
            )
        modes.append(meanings[plain(value)])
    url, given = take(url, _DETAILS)
    details = {_DETAILS[plain(key)]: value for key, value in given}
    if "key" not in details and any(key == "sslcert" for key, _ in given):
        # Beside Prisma's sslaccept, and for MySQL, this is the server's certificate.
        is_prismas = any(key == "sslaccept" for key, _ in stated)
        if is_prismas or url.get_backend_name() == "mysql":
            details.setdefault("ca", details.pop("cert"))
    tls = Tls(max(filter(None, modes), default=None), details)
    is_waived = any(_NOT_VERIFYING.fullmatch(plain(f"{key}={value}")) for key, value in stated)
    if is_waived and tls.has_authority and not tls.is_verified:
        own = {name: value for name, value in details.items() if name not in ("ca", "capath")}
        return url, Tls(tls.mode or Mode.REQUIRED, own)
    if details.get("ca") == "system" and tls.mode is not Mode.DISABLED:
        # Anyone can get a certificate from a public authority, but not for this name.
        return url, Tls(Mode.VERIFY_IDENTITY, details)
    return url, tls


def says_no_tls(error: Exception) -> bool:
    """The one error after which a URL that prefers TLS may go on in the clear."""
    return bool(_NO_TLS.search(str(error)))
