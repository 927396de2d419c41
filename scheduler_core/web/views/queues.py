"""The queues: their workers, and the jobs that wait or have failed."""

from werkzeug.wrappers import Response

from scheduler_core.actions.failed_jobs import retry_job
from scheduler_core.queues import overview
from scheduler_core.web.context import current
from scheduler_core.web.responses import page
from scheduler_core.web.views.actions import show_started


def index() -> Response:
    return page("queues", queues=overview.overview(current.engine))


def retry(run_id: int) -> Response:
    return show_started(retry_job(current.engine, run_id, current.actor))
