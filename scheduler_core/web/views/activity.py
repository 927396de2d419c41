"""The Activity page: who did what."""

from werkzeug.wrappers import Response

from scheduler_core.status.activity import list_activity
from scheduler_core.web import params
from scheduler_core.web.context import current
from scheduler_core.web.responses import page

_PAGE_SIZE = 50


def index() -> Response:
    before = params.number("before")
    entries = list_activity(current.engine, _PAGE_SIZE + 1, before)
    return page(
        "activity",
        entries=entries[:_PAGE_SIZE],
        has_older=len(entries) > _PAGE_SIZE,
        is_first_page=before is None,
    )
