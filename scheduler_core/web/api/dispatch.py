"""What every request to the API goes through: the token, routing, and errors as JSON."""

import json
from collections.abc import Callable

from flask import current_app, request
from werkzeug.exceptions import Forbidden, HTTPException, MethodNotAllowed, Unauthorized
from werkzeug.wrappers import Response

from scheduler_core.access.tokens import Token, token_of
from scheduler_core.engine import Engine
from scheduler_core.errors import NotFoundError, RefusedError, SchedulerError
from scheduler_core.web.api.call import Call
from scheduler_core.web.api.routes import ADDRESSES
from scheduler_core.web.bodies import read_body
from scheduler_core.web.guest import seal

_LARGEST_BODY = 16 * 1024
_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
_PLAINER = {
    404: "The API has nothing at this address.",
    413: f"A request's body can hold {_LARGEST_BODY // 1024} KiB at most.",
}


def respond(get_engine: Callable[[], Engine], path: str) -> Response:
    token = None
    try:
        token = _identify(get_engine)
        response = _route(get_engine(), token, path)
    except HTTPException as error:
        response = _refusal(error)
    except NotFoundError as error:
        response = _json({"error": str(error)}, 404)
    except RefusedError as error:
        response = _json({"error": str(error)}, 409)
    except SchedulerError as error:
        current_app.logger.error("Tickboard: %s", error)
        # The cause names servers and paths, so a stranger does not get it.
        vague = "The scheduler is out of order. The cause is in the application's log."
        response = _json({"error": str(error) if token else vague}, 503)
    return seal(response, _HEADERS)


def _identify(get_engine: Callable[[], Engine]) -> Token:
    scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not secret.strip():
        raise Unauthorized(
            "Send a token as `Authorization: Bearer ...`. `flask schedule token add` makes one."
        )
    if token := token_of(get_engine(), secret.strip()):
        return token
    raise Unauthorized("This token is unknown, or has been revoked.")


def _route(engine: Engine, token: Token, path: str) -> Response:
    rule, values = ADDRESSES.match(path, request.method, return_rule=True)
    route = rule.endpoint
    if route.method == "POST" and token.role != "admin":
        raise Forbidden("Only an admin token can do this.")
    read_body(_LARGEST_BODY)
    call = Call(engine, token, route.parameters)
    engine.refresh_tasks()
    result = route.view(call, **values)
    return result if isinstance(result, Response) else _json(result, route.status)


def _refusal(error: HTTPException) -> Response:
    status = error.code or 400
    response = _json({"error": _PLAINER.get(status, error.description)}, status)
    if isinstance(error, Unauthorized):
        response.headers["WWW-Authenticate"] = "Bearer"
    elif isinstance(error, MethodNotAllowed):
        response.allow.update(error.valid_methods or ())
    return response


def _json(document: object, status: int) -> Response:
    # Not `jsonify`, which goes through the host's own JSON provider.
    return Response(f"{json.dumps(document)}\n", status, mimetype="application/json")
