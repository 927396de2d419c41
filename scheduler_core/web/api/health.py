"""The open health URL. Its status is all that it reveals."""

from werkzeug.wrappers import Response

from scheduler_core.errors import SchedulerError
from scheduler_core.status.tasks import pulse
from scheduler_core.web.context import current


def check() -> Response:
    try:
        with current.engine.store.read() as tx:
            is_healthy = pulse(tx).state == "ticking"
    except SchedulerError:
        is_healthy = False
    text, status = ("ok\n", 200) if is_healthy else ("unhealthy\n", 503)
    return Response(text, status, mimetype="text/plain")
