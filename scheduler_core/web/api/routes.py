"""Every address of the API. Any token may GET, and only an admin's may POST."""

from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple

from werkzeug.routing import Map, Rule

from scheduler_core.web.api import acting, metrics, reading
from scheduler_core.web.api.call import LARGEST_ID


class Route(NamedTuple):
    method: Literal["GET", "POST"]
    path: str
    # Returns a response, or what is to be sent as JSON.
    view: Callable[..., object]
    parameters: tuple[str, ...] = ()
    status: int = 200


_RUN = f"/api/runs/<int(max={LARGEST_ID}):run_id>"
_HOLD = ("reason", "duration")

# A task's name goes in the query or the body: proxies rewrite slashes and dots in a path.
_ROUTES = (
    Route("GET", "/metrics", metrics.expose),
    Route("GET", "/api/status", reading.status),
    Route("GET", "/api/tasks", reading.tasks),
    Route("GET", "/api/task", reading.task, ("name",)),
    Route("GET", "/api/why", reading.why, ("name", "at")),
    Route("GET", "/api/doctor", reading.doctor),
    Route("GET", "/api/runs", reading.runs, ("name", "status", "limit", "before")),
    Route("GET", _RUN, reading.run),
    Route("GET", f"{_RUN}/log", reading.log, ("offset",)),
    Route("GET", "/api/locks", reading.locks),
    Route("GET", "/api/activity", reading.activity_log, ("limit", "before")),
    Route("GET", "/api/queues", reading.queue_overview),
    Route("POST", "/api/task/run", acting.test_run, ("name",), 202),
    Route("POST", "/api/task/stop", acting.stop_task, ("name",), 202),
    Route("POST", "/api/task/disable", partial(acting.switch, "disabled"), ("name", *_HOLD)),
    Route("POST", "/api/task/enable", partial(acting.lift, "disabled"), ("name",)),
    Route("POST", "/api/pause", partial(acting.switch, "paused"), _HOLD),
    Route("POST", "/api/resume", partial(acting.lift, "paused")),
    Route("POST", "/api/down", partial(acting.switch, "maintenance"), _HOLD),
    Route("POST", "/api/up", partial(acting.lift, "maintenance")),
    Route("POST", f"{_RUN}/stop", acting.stop_run, status=202),
    Route("POST", f"{_RUN}/retry", acting.retry, status=202),
    Route("POST", f"{_RUN}/clear-lock", acting.clear_lock, ("force",)),
    Route("POST", "/api/locks/clear", acting.clear_locks, ("name", "force")),
    Route("POST", "/api/test-alert", acting.test_alert, ("name",)),
)

ADDRESSES = Map(
    [Rule(route.path, endpoint=route, methods=[route.method]) for route in _ROUTES],
    merge_slashes=False,
).bind("")
