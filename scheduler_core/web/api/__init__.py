"""The JSON API, the metrics and the health URL. Their code is imported by the first request."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from flask import Blueprint, Flask, current_app
from werkzeug.wrappers import Response

from scheduler_core.web.guest import register_as_guest

if TYPE_CHECKING:
    from scheduler_core.engine import Engine

_METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")


def mount_api(app: Flask, prefix: str, engine: "Callable[[], Engine]") -> None:
    app.extensions["scheduler.api"] = engine
    blueprint = Blueprint("scheduler_api", __name__, url_prefix=prefix)
    # Each rule costs every tick half a millisecond, so the real routes are in `routes`.
    blueprint.add_url_rule("/<any(healthz, metrics):probe>", view_func=api)
    blueprint.add_url_rule("/api/<path:rest>", view_func=api, methods=_METHODS)
    register_as_guest(app, blueprint, api)


def api(probe: str = "", rest: str = "") -> Response:
    engine = current_app.extensions["scheduler.api"]
    if probe == "healthz":
        from scheduler_core.web.api.health import respond_to_monitor

        return respond_to_monitor(engine)
    from scheduler_core.web.api.dispatch import respond

    return respond(engine, f"/{probe}" if probe else f"/api/{rest}")
