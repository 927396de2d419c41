"""One's own password, and for an admin, everybody's accounts and the API's tokens."""

from flask import request
from werkzeug.wrappers import Response

from scheduler_core.access import accounts, sessions, tokens
from scheduler_core.errors import RefusedError
from scheduler_core.web import params
from scheduler_core.web.context import current
from scheduler_core.web.links import url_for
from scheduler_core.web.responses import done, go_to, page, text_with_refresh
from scheduler_core.web.views.sign_in import begin_session, require_accounts


def index() -> Response:
    listed = (
        accounts.list_accounts(current.engine) if current.is_admin and current.uses_accounts else []
    )
    issued = tokens.list_tokens(current.engine) if current.is_admin else []
    return page("accounts", accounts=listed, tokens=issued, shortest=accounts.SHORTEST_PASSWORD)


def own_password() -> Response:
    require_accounts()
    name, new = current.actor.name, request.form.get("password", "")
    if new != request.form.get("again"):
        raise RefusedError("The two new passwords differ.")
    old = request.form.get("current", "")
    try:
        sessions.verify(current.engine, name, old, request.remote_addr or "")
    except sessions.WrongPasswordError:
        raise RefusedError("The current password is wrong.") from None
    accounts.set_password(current.engine, name, new, current.actor)
    begin_session(name, new)
    message = "Your password is changed, and your other sessions have ended."
    return go_to(url_for(".accounts"), message)


def add() -> Response:
    require_accounts()
    password, role = request.form.get("password", ""), params.text("role")
    name = accounts.add_account(
        current.engine, params.text("username"), password, role, current.actor
    )
    return done(f"Added {name}, as {role}.")


def set_role() -> Response:
    name, role = _named_account(), params.text("role")
    accounts.set_role(current.engine, name, role, current.actor)
    return done(f"The role of {name} is now {role}.")


def end_sessions() -> Response:
    name = _named_account()
    accounts.end_sessions(current.engine, name, current.actor)
    return done(f"{name} is signed out everywhere.")


def remove() -> Response:
    name = _named_account()
    accounts.remove_account(current.engine, name, current.actor)
    return done(f"Removed {name}.")


def reset_password() -> Response:
    name = _named_account()
    if accounts.normal_name(name) == current.actor.name:
        raise RefusedError("Your own password is changed with the current one, on this page.")
    accounts.set_password(current.engine, name, request.form.get("password", ""), current.actor)
    return done(f"{name} has a new password, and is signed out everywhere.")


def add_token() -> Response:
    """The secret is in this answer alone: never in an address or a cookie."""
    name, role = params.text("name"), params.text("role")
    return text_with_refresh(tokens.add_token(current.engine, name, role, current.actor))


def revoke_token() -> Response:
    tokens.revoke_token(current.engine, params.text("name"), current.actor)
    return done(f"Revoked the token {params.text('name')}.")


def _named_account() -> str:
    require_accounts()
    return params.text("username")
