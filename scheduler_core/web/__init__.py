"""The dashboard. Mounting it is cheap: its pages are imported by the first request for one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple

from flask import Blueprint, Flask, current_app
from werkzeug.wrappers import Response

from scheduler_core.web.guest import register_as_guest

if TYPE_CHECKING:
    from scheduler_core.engine import Engine

# The first path segments of `routes`. The host's router learns only these, since each rule costs
# every tick half a millisecond, and a catch-all would take over the host's own 404 page.
SECTIONS = (
    *("task", "runs", "timeline", "locks", "servers", "queues", "health", "activity"),
    *("accounts", "switch", "login", "logout", "setup", "assets"),
)


@dataclass(frozen=True)
class Operator:
    """Who is using the dashboard."""

    name: str
    role: Literal["admin", "viewer"] = "viewer"


Authorizer = Callable[[], Operator | Response | None]


class Dashboard(NamedTuple):
    prefix: str
    engine: "Callable[[], Engine]"
    authorizer: Callable[[], Authorizer | None]


def mount_dashboard(
    app: Flask,
    prefix: str,
    engine: "Callable[[], Engine]",
    authorizer: Callable[[], Authorizer | None],
) -> None:
    app.extensions["scheduler.dashboard"] = Dashboard(prefix, engine, authorizer)
    blueprint = Blueprint("scheduler", __name__, url_prefix=prefix)
    section = f"/<any({', '.join(SECTIONS)}):section>"
    # A redirect that adds the slash would not know of a proxy's sub-path.
    blueprint.add_url_rule("/", view_func=dashboard, strict_slashes=False)
    for rule in (section, f"{section}/<path:rest>"):
        blueprint.add_url_rule(rule, view_func=dashboard, methods=["GET", "POST"])
    register_as_guest(app, blueprint, dashboard)


def dashboard(section: str = "", rest: str = "") -> Response:
    from scheduler_core.web.dispatch import respond

    path = f"/{section}/{rest}" if rest else f"/{section}"
    return respond(current_app.extensions["scheduler.dashboard"], path)
