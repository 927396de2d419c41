"""The dashboard's cookies, and the CSRF token that is made from them. None is the host's."""

import hmac
import secrets
from datetime import timedelta

from flask import after_this_request, request
from werkzeug.wrappers import Response

from scheduler_core.access.accounts import digest
from scheduler_core.access.sessions import SESSION_LIFE, Session
from scheduler_core.web.context import current
from scheduler_core.web.links import base_url

NOTICE_COOKIE = "tickboard_notice"
_SESSION_PREFIX = "tickboard_session"
_CSRF_COOKIE = "tickboard_csrf"
_CSRF_LIFE = timedelta(days=365)
_MOST_SESSIONS = 100


def set_cookie(name: str, value: str, life: timedelta) -> None:
    @after_this_request
    def write(response: Response) -> Response:
        path = base_url() or "/"
        secure = request.is_secure or request.headers.get("X-Forwarded-Proto") == "https"
        response.set_cookie(
            name, value, life, path=path, secure=secure, httponly=True, samesite="Lax"
        )
        return response


def drop_cookie(name: str) -> None:
    set_cookie(name, "", timedelta(0))


def session_tokens() -> list[str]:
    """A browser sends its cookies to every port, so some may be those of other dashboards."""
    return [token for _, token in _session_cookies()]


def replace_session(old_tokens: list[str], new: Session | None) -> None:
    """The cookie has a name of its own, so that it overwrites no other dashboard's."""
    name = None
    if new:
        key = digest(f"{request.host} {base_url()} {new.account.id} {new.account.password_hash}")
        set_cookie(name := f"{_SESSION_PREFIX}_{key[:8]}", new.token, SESSION_LIFE)
    for old_name, token in _session_cookies():
        if token in old_tokens and old_name != name:
            drop_cookie(old_name)


def _session_cookies() -> list[tuple[str, str]]:
    found = request.cookies.items(multi=True)
    return [each for each in found if each[0].startswith(_SESSION_PREFIX)][:_MOST_SESSIONS]


def csrf_token() -> str:
    """For this operator in this browser. It outlasts a session, as an open form does."""
    if not current.csrf_token:
        key = request.cookies.get(_CSRF_COOKIE)
        if not key:
            key = secrets.token_urlsafe(32)
            set_cookie(_CSRF_COOKIE, key, _CSRF_LIFE)
        who = str(current.operator.name if current.operator else "")
        # A sibling subdomain can plant the cookie, but does not know this.
        secret = current.account.password_hash if current.account else ""
        signed = f"{secret} {who}".encode(errors="replace")
        current.csrf_token = hmac.new(key.encode(), signed, "sha256").hexdigest()
    return current.csrf_token
