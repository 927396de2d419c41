"""The open health URL. Its status is all that it reveals."""

from werkzeug.wrappers import Response

from scheduler_core.errors import SchedulerError
from scheduler_core.status.ticks import tick_health
from scheduler_core.web.context import current


def check() -> Response:
    try:
        is_healthy = tick_health(current.engine).state == "ticking"
    except SchedulerError:
        is_healthy = False
    text, status = ("ok\n", 200) if is_healthy else ("unhealthy\n", 503)
    return Response(text, status, mimetype="text/plain")
