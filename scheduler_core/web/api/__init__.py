"""The JSON API, the metrics and the health URL. Their code is imported by the first request."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from flask import Blueprint, Flask, current_app
from werkzeug.wrappers import Response

if TYPE_CHECKING:
    from scheduler_core.engine.core import Engine

_METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")


def mount_api(app: Flask, prefix: str, engine: "Callable[[], Engine]") -> None:
    app.extensions["scheduler.api"] = engine
    blueprint = Blueprint("scheduler_api", __name__, url_prefix=prefix)
    # Each rule costs every tick half a millisecond, so the real routes are in `routes`.
    blueprint.add_url_rule("/<any(healthz, metrics):probe>", view_func=api)
    blueprint.add_url_rule("/api/<path:rest>", view_func=api, methods=_METHODS)
    blueprint.url_value_preprocessor(_need_no_csrf_token)
    app.register_blueprint(blueprint)


def api(probe: str = "", rest: str = "") -> Response:
    engine = current_app.extensions["scheduler.api"]
    if probe == "healthz":
        from scheduler_core.web.api.health import respond_to_monitor

        return respond_to_monitor(engine)
    from scheduler_core.web.api.dispatch import respond

    return respond(engine, f"/{probe}" if probe else f"/api/{rest}")


def _need_no_csrf_token(_endpoint: str | None, _values: object) -> None:
    """No cookie counts here. The host's CSRFProtect may have been set up after we were."""
    if exempt := getattr(current_app.extensions.get("csrf"), "exempt", None):
        exempt(api)
