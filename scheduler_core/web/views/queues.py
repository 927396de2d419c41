"""The queues: their workers, and the jobs that wait or have failed."""

from werkzeug.wrappers import Response

from scheduler_core.actions.failed_jobs import retry_job
from scheduler_core.queues import overview
from scheduler_core.web.responses import page
from scheduler_core.web.views.actions import show_started
from scheduler_core.web.visit import Visit


def index(visit: Visit) -> Response:
    return page(visit, "queues", queues=overview.overview(visit.engine))


def retry(visit: Visit, run_id: int) -> Response:
    return show_started(visit, retry_job(visit.engine, run_id, visit.actor))
