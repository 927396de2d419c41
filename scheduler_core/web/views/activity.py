"""The Activity page: who did what."""

from werkzeug.wrappers import Response

from scheduler_core.store import activity
from scheduler_core.web import params
from scheduler_core.web.context import current
from scheduler_core.web.responses import Overview, page

_PAGE_SIZE = 50


def index() -> Response:
    before = params.number("before")
    with current.engine.store.read() as tx:
        overview = Overview.read(tx)
        entries = activity.newest(tx, _PAGE_SIZE + 1, before=before)
    return page(
        "activity",
        overview,
        entries=entries[:_PAGE_SIZE],
        has_older=len(entries) > _PAGE_SIZE,
        is_first_page=before is None,
    )
