"""What every request goes through: routing, the guards, errors as pages, and our headers."""

from flask import current_app, redirect, request
from werkzeug.exceptions import HTTPException, MethodNotAllowed, NotFound, RequestEntityTooLarge
from werkzeug.wrappers import Response

from scheduler_core.access import sessions
from scheduler_core.access.accounts import has_accounts
from scheduler_core.errors import NotFoundError, RefusedError, SchedulerError, SettingError
from scheduler_core.web import Dashboard, Operator
from scheduler_core.web.bodies import read_body
from scheduler_core.web.guest import seal
from scheduler_core.web.inputs import BadInputError
from scheduler_core.web.responses import closed, problem
from scheduler_core.web.routes import ADDRESSES, ROUTES
from scheduler_core.web.visit import SESSION_COOKIE, Visit, htmx

_LARGEST_FORM = 32 * 1024
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Referrer-Policy": "no-referrer",
    # Tells the page's script that an answer is ours, and not a proxy's or the host's login form.
    "X-Tickboard": "1",
    # A host's CORS must not let other sites read the pages.
    "Access-Control-Allow-Origin": None,
}


def respond(dashboard: Dashboard, path: str) -> Response:
    visit = Visit(dashboard, ADDRESSES, path)
    try:
        read_body(_LARGEST_FORM)
        response = _route(visit)
    except _HostAnswer as answer:
        return answer.response
    except SchedulerError as error:
        response = _failure(visit, error)
    except RequestEntityTooLarge:
        response = problem(visit, 413, "Too much text", "A form can hold 32 KiB at most.")
    visit.write_cookies(response)
    caching = response.headers.get("Cache-Control", "no-store")
    return seal(response, {**_HEADERS, "Cache-Control": caching})


class _HostAnswer(Exception):
    """`authorize` gave a response of its own, which goes out as it is."""

    def __init__(self, response: Response) -> None:
        self.response = response


def _route(visit: Visit) -> Response:
    try:
        visit.endpoint, values = ADDRESSES.match(visit.path, request.method)
    except NotFound:
        return problem(visit, 404, "Not found", "The dashboard has no page at this address.")
    except MethodNotAllowed as error:
        response = problem(visit, 405, "Not a page", f"This address takes no {request.method}.")
        response.allow.update(error.valid_methods or ())
        return response
    route = ROUTES[visit.endpoint]
    if route.access != "anyone":
        visit.operator = _identify(visit)
        if visit.operator is None:
            return _turn_away(visit)
        if route.access == "admin" and not visit.is_admin:
            return problem(visit, 403, "Not allowed", "Only an admin can do this.")
    if route.method == "POST" and not visit.passes_csrf_check():
        advice = "The form has expired, or came from another site. Reload the page and try again."
        return problem(visit, 403, "Nothing was done", advice)
    if visit.operator:
        visit.engine.refresh_tasks()
    return route.view(visit, **values)


def _identify(visit: Visit) -> Operator | None:
    authorizer = visit.dashboard.authorizer()
    if authorizer is None:
        token = request.cookies.get(SESSION_COOKIE)
        account = sessions.account_of(visit.engine, token) if token else None
        return Operator(account.name, account.role) if account else None
    try:
        answer: object = current_app.ensure_sync(authorizer)()
    except HTTPException:
        if htmx:
            return None
        raise
    if isinstance(answer, Response):
        # A script would follow a redirect, and find a login form where it expects a row.
        if htmx:
            return None
        raise _HostAnswer(answer)
    if isinstance(answer, Operator):
        return answer
    if not answer:
        return None
    raise SettingError(
        f"The authorize() function returned a {type(answer).__name__}. It must return an "
        "Operator, a response or None."
    )


def _turn_away(visit: Visit) -> Response:
    if htmx:
        return problem(visit, 401, "Signed out", "Your session has ended.")
    if not visit.uses_accounts:
        return problem(visit, 403, "Not allowed", "This application has not let you in.")
    if not has_accounts(visit.engine):
        return closed(visit)
    if request.method == "POST":
        return problem(visit, 401, "Signed out", "Your session has ended, so nothing was done.")
    return redirect(visit.url("login", next=visit.here.removeprefix("/") and visit.here))


def _failure(visit: Visit, error: SchedulerError) -> Response:
    if isinstance(error, NotFoundError):
        return problem(visit, 404, "Not found", str(error))
    if isinstance(error, BadInputError):
        return problem(visit, 400, "That cannot be used", str(error))
    if isinstance(error, sessions.ThrottledError):
        return problem(visit, 429, "Too many tries", str(error))
    if isinstance(error, RefusedError):
        return problem(visit, 409, "Nothing was done", str(error))
    current_app.logger.error("Tickboard: %s", error)
    if isinstance(error, SettingError):
        title, vague = "A setting is wrong", "The scheduler is not set up correctly."
    else:
        title, vague = "The database cannot be reached", "The scheduler cannot use its database."
    # The cause names servers and paths, so a stranger does not get it.
    cause = str(error) if visit.operator else f"{vague} The cause is in the application's log."
    return problem(visit, 503, title, cause)
