"""Signing in and out, and the link that makes the first account."""

from flask import request
from werkzeug.wrappers import Response

from scheduler_core.access import accounts, sessions
from scheduler_core.errors import RefusedError
from scheduler_core.web import inputs
from scheduler_core.web.responses import bare_page, closed, go_to, problem
from scheduler_core.web.visit import SESSION_COOKIE, Visit


def login_form(visit: Visit) -> Response:
    if not visit.uses_accounts:
        return go_to(visit, visit.url("tasks"))
    if not accounts.has_accounts(visit.engine):
        return closed(visit)
    return _form(visit, "login")


def login(visit: Visit) -> Response:
    require_accounts(visit)
    try:
        begin_session(visit, inputs.text("username"), request.form.get("password", ""))
    except sessions.ThrottledError as error:
        response = _form(visit, "login", 429, str(error))
        response.headers["Retry-After"] = str(error.seconds)
        return response
    except sessions.WrongPasswordError as error:
        return _form(visit, "login", 401, str(error))
    return go_to(visit, visit.back())


def logout(visit: Visit) -> Response:
    require_accounts(visit)
    sessions.sign_out(visit.engine, request.cookies[SESSION_COOKIE])
    visit.drop_cookie(SESSION_COOKIE)
    return go_to(visit, visit.url("login"), "You are signed out.")


def setup_form(visit: Visit) -> Response:
    return _refuse_link(visit) or _form(visit, "setup")


def setup(visit: Visit) -> Response:
    # First, so that only the link's holder can make the server hash a password.
    if refusal := _refuse_link(visit):
        return refusal
    name, password = inputs.text("username"), request.form.get("password", "")
    try:
        accounts.add_first_account(visit.engine, inputs.text("token"), name, password)
    except RefusedError as error:
        return _form(visit, "setup", 400, str(error))
    begin_session(visit, name, password)
    return go_to(visit, visit.url("tasks"), "Your account is ready.")


def begin_session(visit: Visit, name: str, password: str) -> None:
    token = sessions.sign_in(visit.engine, name, password, request.remote_addr or "")
    visit.set_cookie(SESSION_COOKIE, token, sessions.SESSION_LIFE)


def require_accounts(visit: Visit) -> None:
    if not visit.uses_accounts:
        raise RefusedError("This application's own login decides who gets in, not accounts.")


def _refuse_link(visit: Visit) -> Response | None:
    if visit.uses_accounts and accounts.is_setup_token(visit.engine, inputs.text("token")):
        return None
    advice = (
        "A link works once, within an hour. Until there is an account, "
        "`flask schedule user link` prints a new one."
    )
    return problem(visit, 403, "This link no longer works", advice)


def _form(visit: Visit, template: str, status: int = 200, error: str | None = None) -> Response:
    typed = {field: inputs.text(field) for field in ("username", "next", "token")}
    return bare_page(
        visit, template, status, error=error, shortest=accounts.SHORTEST_PASSWORD, **typed
    )
