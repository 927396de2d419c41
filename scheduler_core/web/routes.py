"""Every address of the dashboard, and who may use it."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from werkzeug.routing import Map, Rule
from werkzeug.wrappers import Response

from scheduler_core.web import assets
from scheduler_core.web.views import (
    accounts,
    actions,
    health,
    locks,
    queues,
    records,
    runs,
    sign_in,
    task,
    tasks,
    timeline,
)


class Route(NamedTuple):
    method: Literal["GET", "POST"]
    path: str
    view: Callable[..., Response]
    access: Literal["anyone", "viewer", "admin"]


_RUN = "/runs/<int(max=9223372036854775807):run_id>"

# A task's name goes in the query or the form: proxies rewrite slashes and dots in a path.
ROUTES = {
    "asset": Route("GET", "/assets/<path:file>", assets.send, "anyone"),
    "login": Route("GET", "/login", sign_in.login_form, "anyone"),
    "sign_in": Route("POST", "/login", sign_in.login, "anyone"),
    "setup": Route("GET", "/setup", sign_in.setup_form, "anyone"),
    "set_up": Route("POST", "/setup", sign_in.setup, "anyone"),
    "sign_out": Route("POST", "/logout", sign_in.logout, "viewer"),
    "tasks": Route("GET", "/", tasks.index, "viewer"),
    "task": Route("GET", "/task", task.show, "viewer"),
    "runs": Route("GET", "/runs", runs.index, "viewer"),
    "run": Route("GET", _RUN, runs.show, "viewer"),
    "log": Route("GET", f"{_RUN}/log", runs.log, "viewer"),
    "download": Route("GET", f"{_RUN}/download", runs.download, "viewer"),
    "timeline": Route("GET", "/timeline", timeline.show, "viewer"),
    "locks": Route("GET", "/locks", locks.index, "viewer"),
    "servers": Route("GET", "/servers", records.servers, "viewer"),
    "queues": Route("GET", "/queues", queues.index, "viewer"),
    "health": Route("GET", "/health", health.show, "viewer"),
    "activity": Route("GET", "/activity", records.activity_log, "viewer"),
    "accounts": Route("GET", "/accounts", accounts.index, "viewer"),
    "own_password": Route("POST", "/accounts/own-password", accounts.own_password, "viewer"),
    "test_run": Route("POST", "/task/run", actions.test_run, "admin"),
    "switch": Route("POST", "/switch", actions.switch, "admin"),
    "stop": Route("POST", f"{_RUN}/stop", actions.stop, "admin"),
    "clear_lock": Route("POST", f"{_RUN}/clear-lock", locks.clear, "admin"),
    "clear_stuck": Route("POST", "/locks/clear-stuck", locks.clear_stuck, "admin"),
    "retry": Route("POST", f"{_RUN}/retry", queues.retry, "admin"),
    "test_alert": Route("POST", "/health/test-alert", health.test_alert, "admin"),
    "revoke_token": Route("POST", "/accounts/revoke-token", accounts.revoke_token, "admin"),
    "add_account": Route("POST", "/accounts/add", accounts.add, "admin"),
    "set_role": Route("POST", "/accounts/role", accounts.set_role, "admin"),
    "end_sessions": Route("POST", "/accounts/logout", accounts.end_sessions, "admin"),
    "remove_account": Route("POST", "/accounts/remove", accounts.remove, "admin"),
}

ADDRESSES = Map(
    [Rule(route.path, endpoint=name, methods=[route.method]) for name, route in ROUTES.items()],
    merge_slashes=False,
).bind("")
