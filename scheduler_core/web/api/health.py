"""The open health URL. Its status is all that it reveals."""

from collections.abc import Callable

from werkzeug.wrappers import Response

from scheduler_core.engine import Engine
from scheduler_core.errors import SchedulerError
from scheduler_core.status.tasks import pulse
from scheduler_core.web.guest import seal


def respond_to_monitor(engine: Callable[[], Engine]) -> Response:
    try:
        with engine().store.read() as tx:
            is_healthy = pulse(tx).state == "ticking"
    except SchedulerError:
        is_healthy = False
    text, status = ("ok\n", 200) if is_healthy else ("unhealthy\n", 503)
    return seal(Response(text, status, mimetype="text/plain"), {"Cache-Control": "no-store"})
