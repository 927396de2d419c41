"""Keeping what a host does to all of its requests from breaking ours.

The host's own hooks still run, so its login and its access rules hold for our addresses too.
"""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from flask import Blueprint, Flask, request, request_finished
from werkzeug.wrappers import Response

_SEAL = "scheduler_core.seal"


def register_as_guest(app: Flask, blueprint: Blueprint, view: Callable[..., Response]) -> None:
    """Register a blueprint that has this one view."""

    # Not before the first request: an extension may be set up after we are.
    @cache
    def make_room() -> None:
        from scheduler_core.web.exemptions import exempt

        exempt(app, blueprint, view)

    # Only these run earlier than the host's `before_request` functions.
    blueprint.url_value_preprocessor(lambda _endpoint, _values: make_room())
    # And only this runs later than its `after_request` functions.
    request_finished.connect(_restore_headers, app)
    app.register_blueprint(blueprint)


def seal(response: Response, headers: Mapping[str, str | None]) -> Response:
    """Set headers that hold whatever the host's hooks do. None keeps a header out."""
    _set(response, headers)
    request.environ[_SEAL] = (response, headers)
    return response


def _restore_headers(_app: Flask, response: Response, **_: Any) -> None:
    ours, headers = request.environ.pop(_SEAL, (None, {}))
    if response is ours:
        _set(response, headers)


def _set(response: Response, headers: Mapping[str, str | None]) -> None:
    for name, value in headers.items():
        if value is None:
            response.headers.remove(name)
        else:
            response.headers[name] = value
