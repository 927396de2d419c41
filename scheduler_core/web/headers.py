"""The security and caching headers of our responses.

The host can answer at our addresses too, from a hook, an error handler or `authorize`. Its
responses stay as they are, so ours are marked.
"""

from collections.abc import Mapping
from typing import Any

from flask import Flask, request
from werkzeug.wrappers import Response

_OWN, _HEADERS = "scheduler.response", "scheduler.headers"
_API = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
_PAGE = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Referrer-Policy": "no-referrer",
    # Tells the page's script that an answer is ours, and not a proxy's or the host's login form.
    "X-Tickboard": "1",
    # None keeps a header out. A host's CORS must not let other sites read the pages.
    "Access-Control-Allow-Origin": None,
}


def mark_as_ours(response: Response) -> Response:
    request.environ[_OWN] = response
    return response


def add_page_headers(response: Response) -> Response:
    caching = response.headers.get("Cache-Control", "no-store")
    return _add(response, {**_PAGE, "Cache-Control": caching})


def add_api_headers(response: Response) -> Response:
    return _add(response, _API)


def restore_headers(_app: Flask, response: Response, **_: Any) -> None:
    """Undo what the host's `after_request` functions did to our headers."""
    if headers := request.environ.get(_HEADERS):
        _add(response, headers)


def _add(response: Response, headers: Mapping[str, str | None]) -> Response:
    if response is request.environ.get(_OWN):
        request.environ[_HEADERS] = headers
        for name, value in headers.items():
            if value is None:
                response.headers.remove(name)
            else:
                response.headers[name] = value
    return response
