"""The guards that run before every view: sign-in, API tokens, roles and CSRF."""

import hmac
from contextlib import suppress

from flask import current_app, redirect, request
from werkzeug.exceptions import HTTPException
from werkzeug.wrappers import Response

from scheduler_core.access import sessions
from scheduler_core.access.accounts import has_accounts
from scheduler_core.access.tokens import token_of
from scheduler_core.errors import SettingError, StoreError
from scheduler_core.web import Operator, params
from scheduler_core.web.context import current, htmx
from scheduler_core.web.cookies import csrf_token, session_tokens
from scheduler_core.web.errors import RequestError, refuse_unknown_address
from scheduler_core.web.headers import mark_as_ours
from scheduler_core.web.links import this_path, url_for
from scheduler_core.web.responses import bare_page, problem

_LARGEST_FORM, _LARGEST_JSON = 32 * 1024, 16 * 1024


def guard_dashboard() -> Response | None:
    if _is_automatic_options():
        return None
    params.read_body(_LARGEST_FORM, "A form")
    refuse_unknown_address()
    access = _required_access()
    if access != "anyone":
        answer = _identify()
        if not isinstance(answer, Operator):
            return mark_as_ours(_ask_to_sign_in()) if answer is None else answer
        current.operator = answer
        if access != "viewer" and not current.is_admin:
            raise RequestError(403, "Only an admin can do this.")
    if request.method not in ("GET", "HEAD") and not _passes_csrf_check():
        advice = (
            "The form has expired, was made for another account, or came from another site. "
            "Reload the page and try again."
        )
        return mark_as_ours(problem(403, "Nothing was done", advice))
    if current.operator:
        current.engine.refresh_tasks()
    if current.operator and current.authorizer:
        # With accounts, looking up the session has done this. The Health page needs no database.
        with suppress(StoreError, SettingError):
            current.engine.current_tasks()
    return None


def guard_api() -> None:
    access = _required_access()
    if access == "anyone" or _is_automatic_options():
        return
    # This comes first, so that a stranger does not learn which addresses exist.
    current.operator = _identify_by_token()
    refuse_unknown_address()
    if access != "viewer" and not current.is_admin:
        raise RequestError(403, "Only an admin token can do this.")
    params.read_body(_LARGEST_JSON, "A request's body")
    params.refuse_others(getattr(current_app.view_functions[str(request.endpoint)], "takes", ()))
    current.engine.refresh_tasks()


def _required_access() -> str:
    """A view that does not say who may use it is for admins."""
    return getattr(current_app.view_functions[str(request.endpoint)], "access", "admin")


def _is_automatic_options() -> bool:
    """Whether Flask answers without calling the view, as it does for a CORS preflight."""
    is_automatic = getattr(request.url_rule, "provide_automatic_options", False)
    return request.method == "OPTIONS" and is_automatic


def _identify() -> Operator | Response | None:
    if current.authorizer is None:
        account = current.account = sessions.account_of(current.engine, session_tokens())
        return Operator(account.name, account.role) if account else None
    try:
        answer: object = current_app.ensure_sync(current.authorizer)()
    except HTTPException:
        if htmx:
            return None
        raise
    if isinstance(answer, Response):
        # A script would follow a redirect, and find a login form where it expects a row.
        return None if htmx else answer
    if isinstance(answer, Operator):
        return answer
    if not answer:
        return None
    raise SettingError(
        f"The authorize() function returned a {type(answer).__name__}. It must return an "
        "Operator, a response or None."
    )


def _identify_by_token() -> Operator:
    scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not secret.strip():
        why = "Send a token as `Authorization: Bearer ...`. `flask schedule token add` makes one."
    elif token := token_of(current.engine, secret.strip()):
        return Operator(token.name, token.role)
    else:
        why = "This token is unknown, or has been revoked."
    raise RequestError(401, why, {"WWW-Authenticate": "Bearer"})


def _ask_to_sign_in() -> Response:
    if htmx:
        raise RequestError(401, "Your session has ended.")
    if not current.uses_accounts:
        raise RequestError(403, "This application has not let you in.")
    if not has_accounts(current.engine):
        return bare_page("no_accounts", 403)
    if request.method == "POST":
        raise RequestError(401, "Your session has ended, so nothing was done.")
    return redirect(url_for(".login", next=this_path() if this_path() != "/" else None))


def _passes_csrf_check() -> bool:
    # A sibling subdomain can plant cookies, but cannot make the browser say this.
    if request.headers.get("Sec-Fetch-Site", "same-origin") not in ("same-origin", "none"):
        return False
    sent = request.form.get("csrf_token") or request.headers.get("X-CSRFToken", "")
    return hmac.compare_digest(sent.encode(), csrf_token().encode())
