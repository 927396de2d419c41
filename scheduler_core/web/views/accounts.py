"""One's own password, and for an admin, everybody's accounts and the API's tokens."""

from flask import request
from werkzeug.wrappers import Response

from scheduler_core.access import accounts, sessions, tokens
from scheduler_core.errors import RefusedError
from scheduler_core.web import inputs
from scheduler_core.web.responses import done, go_to, page
from scheduler_core.web.views.sign_in import begin_session, require_accounts
from scheduler_core.web.visit import Visit


def index(visit: Visit) -> Response:
    listed = accounts.list_accounts(visit.engine) if visit.is_admin and visit.uses_accounts else []
    issued = tokens.list_tokens(visit.engine) if visit.is_admin else []
    return page(
        visit, "accounts", accounts=listed, tokens=issued, shortest=accounts.SHORTEST_PASSWORD
    )


def own_password(visit: Visit) -> Response:
    require_accounts(visit)
    name, new = visit.actor.name, request.form.get("password", "")
    if new != request.form.get("again"):
        raise RefusedError("The two new passwords differ.")
    current = request.form.get("current", "")
    try:
        sessions.verify(visit.engine, name, current, request.remote_addr or "")
    except sessions.WrongPasswordError:
        raise RefusedError("The current password is wrong.") from None
    accounts.set_password(visit.engine, name, new, visit.actor)
    begin_session(visit, name, new)
    message = "Your password is changed, and your other sessions have ended."
    return go_to(visit, visit.url("accounts"), message)


def add(visit: Visit) -> Response:
    require_accounts(visit)
    password, role = request.form.get("password", ""), inputs.text("role")
    name = accounts.add_account(visit.engine, inputs.text("username"), password, role, visit.actor)
    return done(visit, f"Added {name}, as {role}.")


def set_role(visit: Visit) -> Response:
    name, role = _named_account(visit), inputs.text("role")
    accounts.set_role(visit.engine, name, role, visit.actor)
    return done(visit, f"The role of {name} is now {role}.")


def end_sessions(visit: Visit) -> Response:
    name = _named_account(visit)
    accounts.end_sessions(visit.engine, name, visit.actor)
    return done(visit, f"{name} is signed out everywhere.")


def remove(visit: Visit) -> Response:
    name = _named_account(visit)
    accounts.remove_account(visit.engine, name, visit.actor)
    return done(visit, f"Removed {name}.")


def revoke_token(visit: Visit) -> Response:
    tokens.revoke_token(visit.engine, inputs.text("name"), visit.actor)
    return done(visit, f"Revoked the token {inputs.text('name')}.")


def _named_account(visit: Visit) -> str:
    require_accounts(visit)
    return inputs.text("username")
