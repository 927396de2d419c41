"""The kinds of response: a page, JSON, the result of an action, and a problem."""

import json
from datetime import timedelta
from typing import Any

from flask import redirect, request
from flask_htmx import make_response
from werkzeug.wrappers import Response

from scheduler_core.status.tasks import (
    Snapshot,
    differs_from_ticks,
    read_snapshot,
    unshared_store_warning,
)
from scheduler_core.web.context import current, htmx
from scheduler_core.web.cookies import NOTICE_COOKIE, drop_cookie, set_cookie
from scheduler_core.web.headers import mark_as_ours
from scheduler_core.web.links import next_url
from scheduler_core.web.templating import render

_NOTICE_LIFE = timedelta(seconds=30)
_LONGEST_NOTICE = 300


def from_view(result: object, status: int) -> Response:
    return mark_as_ours(result if isinstance(result, Response) else json_response(result, status))


def json_response(body: object, status: int) -> Response:
    # Not `jsonify`, which goes through the host's own JSON provider.
    return Response(f"{json.dumps(body)}\n", status, mimetype="application/json")


def page(template: str, snapshot: Snapshot | None = None, /, **context: Any) -> Response:
    """The snapshot gives every page its banners, its badge and its title."""
    snapshot = current.snapshot = snapshot or read_snapshot(current.engine)
    # A refresh that failed would turn the page grey.
    status = 400 if context.get("time_problem") and not htmx else 200
    warning = unshared_store_warning(current.engine)
    return bare_page(
        template,
        status,
        snapshot=snapshot,
        store_warning=warning,
        is_other_code=differs_from_ticks(snapshot),
        **context,
    )


def bare_page(template: str, status: int = 200, /, **context: Any) -> Response:
    """Asks nothing of the database."""
    notice = None if htmx else request.cookies.get(NOTICE_COOKIE)
    if notice:
        drop_cookie(NOTICE_COOKIE)
    html = render(template, notice=notice, **context)
    # A name or a path may hold a lone surrogate.
    return Response(html.encode(errors="replace"), status, mimetype="text/html")


def done(message: str) -> Response:
    """Say what an action did, and bring the page that it came from up to date."""
    return text_with_refresh(message) if htmx else go_to(next_url(), message)


def text_with_refresh(text: str) -> Response:
    response: Response = make_response(Response(text), trigger="refresh")
    return response


def go_to(url: str, message: str | None = None) -> Response:
    if message:
        set_cookie(NOTICE_COOKIE, message[:_LONGEST_NOTICE], _NOTICE_LIFE)
    response: Response = make_response("", redirect=url) if htmx else redirect(url, 303)
    return response


def problem(status: int, title: str, message: str) -> Response:
    if htmx:
        return Response(message, status)
    return bare_page("problem", status, title=title, message=message)
