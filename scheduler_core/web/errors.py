"""Which status an error gets, and how it is shown: as a page, or as JSON.

Only SchedulerError is handled. An HTTPException comes from the host, and goes to its handlers.
"""

from contextlib import suppress

from flask import current_app, request
from werkzeug.exceptions import HTTPException, MethodNotAllowed
from werkzeug.wrappers import Response

from scheduler_core.access.sessions import ThrottledError
from scheduler_core.errors import (
    InputError,
    NotFoundError,
    RefusedError,
    SchedulerError,
    SettingError,
)
from scheduler_core.web.blueprints import UNKNOWN
from scheduler_core.web.context import current
from scheduler_core.web.headers import mark_as_ours
from scheduler_core.web.responses import json_response, problem

_STATUSES = {InputError: 400, NotFoundError: 404, ThrottledError: 429, RefusedError: 409}
_TITLES = {
    400: "That cannot be used",
    401: "Signed out",
    403: "Not allowed",
    404: "Not found",
    405: "Not a page",
    409: "Nothing was done",
    413: "Too much text",
    429: "Too many tries",
}


class RequestError(SchedulerError):
    """The request is refused with this HTTP status."""

    def __init__(self, status: int, message: str, headers: dict[str, str] | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.headers = headers or {}


def refuse_unknown_address() -> None:
    """Raise 404 or 405 if only the catch-all rule matched.

    That rule exists because Flask's own routing errors never reach a blueprint.
    """
    if request.endpoint != f"{request.blueprint}.{UNKNOWN}":
        return
    urls, allowed = current_app.create_url_adapter(request), []
    for method in ("GET", "HEAD", "POST"):
        # It raises for a route of the host that redirects.
        with suppress(HTTPException):
            if urls and urls.match(method=method)[0] != request.endpoint:
                allowed.append(method)
    if allowed:
        on_page = f"This address takes no {request.method}."
        message = str(MethodNotAllowed.description) if current.is_api else on_page
        raise RequestError(405, message, {"Allow": ", ".join(allowed)})
    lacks = "The API has nothing" if current.is_api else "The dashboard has no page"
    raise RequestError(404, f"{lacks} at this address.")


def as_page(error: SchedulerError) -> Response:
    if status := _status(error):
        return _finish(problem(status, _TITLES[status], str(error)), error)
    if isinstance(error, SettingError):
        title, vague = "A setting is wrong", "The scheduler is not set up correctly."
    else:
        title, vague = "The database cannot be reached", "The scheduler cannot use its database."
    return _finish(problem(503, title, _report(error, vague)), error)


def as_json(error: SchedulerError) -> Response:
    status = _status(error)
    message = str(error) if status else _report(error, "The scheduler is out of order.")
    return _finish(json_response({"error": message}, status or 503), error)


def _status(error: SchedulerError) -> int | None:
    """None if the fault is the scheduler's, and not the request's."""
    if isinstance(error, RequestError):
        return error.status
    return next((code for kind, code in _STATUSES.items() if isinstance(error, kind)), None)


def _report(error: SchedulerError, vague: str) -> str:
    current_app.logger.error("Tickboard: %s", error)
    # The cause names servers and paths, so a stranger does not get it.
    return str(error) if current.operator else f"{vague} The cause is in the application's log."


def _finish(response: Response, error: SchedulerError) -> Response:
    if isinstance(error, RequestError):
        response.headers.update(error.headers)
    return mark_as_ours(response)
