"""The kinds of answer: a page, the result of an action, and a problem."""

from datetime import timedelta
from typing import Any, NamedTuple

from flask import redirect, request
from flask_htmx import make_response
from werkzeug.wrappers import Response

from scheduler_core.status.task_filter import TaskStates
from scheduler_core.status.tasks import Pulse, Snapshot, pulse, unshared_store_warning
from scheduler_core.store.database import Transaction
from scheduler_core.web.rendering import render
from scheduler_core.web.visit import Visit, htmx

_NOTICE_COOKIE = "tickboard_notice"
_NOTICE_LIFE = timedelta(seconds=30)
_LONGEST_NOTICE = 300


class Overview(NamedTuple):
    """What every page says in its banners, its navigation and its title."""

    snapshot: Snapshot
    pulse: Pulse
    task_states: TaskStates
    store_warning: str | None

    @classmethod
    def read(cls, visit: Visit, tx: Transaction) -> "Overview":
        snapshot, beat = Snapshot.read(visit.engine, tx), pulse(tx)
        return cls(snapshot, beat, TaskStates(snapshot, beat), unshared_store_warning(visit.engine))


def page(
    visit: Visit, template: str, overview: Overview | None = None, /, **context: Any
) -> Response:
    if overview is None:
        with visit.engine.store.read() as tx:
            overview = Overview.read(visit, tx)
    return bare_page(visit, template, overview=overview, **context)


def bare_page(visit: Visit, template: str, status: int = 200, /, **context: Any) -> Response:
    """Asks nothing of the database."""
    notice = None if htmx else request.cookies.get(_NOTICE_COOKIE)
    if notice:
        visit.drop_cookie(_NOTICE_COOKIE)
    html = render(visit, template, notice=notice, **context)
    # A name or a path may hold a lone surrogate.
    return Response(html.encode(errors="replace"), status, mimetype="text/html")


def done(visit: Visit, message: str) -> Response:
    """Say what an action did, and bring the page that it came from up to date."""
    if not htmx:
        return go_to(visit, visit.back(), message)
    response: Response = make_response(Response(message), trigger="refresh")
    return response


def go_to(visit: Visit, url: str, message: str | None = None) -> Response:
    if message:
        visit.set_cookie(_NOTICE_COOKIE, message[:_LONGEST_NOTICE], _NOTICE_LIFE)
    response: Response = make_response("", redirect=url) if htmx else redirect(url, 303)
    return response


def problem(visit: Visit, status: int, title: str, message: str) -> Response:
    if htmx:
        return Response(message, status)
    return bare_page(visit, "problem", status, title=title, message=message)


def closed(visit: Visit) -> Response:
    return bare_page(visit, "closed", 403)
