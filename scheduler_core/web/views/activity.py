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
    shown, has_older = entries[:_PAGE_SIZE], len(entries) > _PAGE_SIZE
    return page("activity", entries=shown, has_older=has_older, is_first_page=before is None)
