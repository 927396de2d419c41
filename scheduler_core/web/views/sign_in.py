"""Signing in and out, and the link that makes the first account."""

from flask import request
from werkzeug.wrappers import Response

from scheduler_core.access import accounts, sessions
from scheduler_core.errors import RefusedError
from scheduler_core.web import params
from scheduler_core.web.context import current
from scheduler_core.web.cookies import replace_session, session_tokens
from scheduler_core.web.links import next_url, url_for
from scheduler_core.web.responses import bare_page, go_to, problem


def login_form() -> Response:
    if not current.uses_accounts:
        return go_to(url_for(".tasks"))
    if not accounts.has_accounts(current.engine):
        return bare_page("no_accounts", 403)
    return _form("login")


def login() -> Response:
    require_accounts()
    try:
        begin_session(params.text("username"), request.form.get("password", ""))
    except sessions.ThrottledError as error:
        response = _form("login", 429, str(error))
        response.headers["Retry-After"] = str(error.seconds)
        return response
    except sessions.WrongPasswordError as error:
        return _form("login", 401, str(error))
    return go_to(next_url())


def logout() -> Response:
    require_accounts()
    replace_session(sessions.sign_out(current.engine, session_tokens()), None)
    return go_to(url_for(".login"), "You are signed out.")


def setup_form() -> Response:
    return _refuse_link() or _form("setup")


def setup() -> Response:
    # First, so that only the link's holder can make the server hash a password.
    if refusal := _refuse_link():
        return refusal
    name, password = params.text("username"), request.form.get("password", "")
    try:
        accounts.add_first_account(current.engine, params.text("token"), name, password)
    except RefusedError as error:
        return _form("setup", 400, str(error))
    begin_session(name, password)
    return go_to(url_for(".tasks"), "Your account is ready.")


def begin_session(name: str, password: str) -> None:
    """It takes the place of the session that this browser had."""
    session = sessions.sign_in(current.engine, name, password, request.remote_addr or "")
    replace_session(sessions.sign_out(current.engine, session_tokens()), session)


def require_accounts() -> None:
    if not current.uses_accounts:
        raise RefusedError("This application's own login decides who gets in, not accounts.")


def _refuse_link() -> Response | None:
    if current.uses_accounts and accounts.is_setup_token(current.engine, params.text("token")):
        return None
    advice = (
        "A link works once, within an hour. If you have made your account, sign in with it. "
        "Until there is an account, `flask schedule user link` prints a new one."
    )
    return problem(403, "This link no longer works", advice)


def _form(template: str, status: int = 200, error: str | None = None) -> Response:
    typed = {field: params.text(field) for field in ("username", "next", "token")}
    return bare_page(template, status, error=error, shortest=accounts.SHORTEST_PASSWORD, **typed)
