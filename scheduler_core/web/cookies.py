"""The dashboard's cookies, and the CSRF token that is made from them. None is the host's."""

import hmac
import secrets
from datetime import timedelta

from flask import after_this_request, request
from werkzeug.wrappers import Response

from scheduler_core.web.context import current
from scheduler_core.web.links import base_url

SESSION_COOKIE = "tickboard_session"
NOTICE_COOKIE = "tickboard_notice"
_CSRF_COOKIE = "tickboard_csrf"


def set_cookie(name: str, value: str, life: timedelta | None = None) -> None:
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


def csrf_token() -> str:
    """Keyed by a secret in the browser's cookie, which another site cannot read."""
    if not current.csrf_token:
        signed_in = current.uses_accounts and current.operator is not None
        key = request.cookies.get(SESSION_COOKIE if signed_in else _CSRF_COOKIE)
        if not key:
            key = secrets.token_urlsafe(32)
            set_cookie(_CSRF_COOKIE, key)
        who = str(current.operator.name if current.operator else "").encode(errors="replace")
        current.csrf_token = hmac.new(key.encode(), who, "sha256").hexdigest()
    return current.csrf_token
