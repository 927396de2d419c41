"""The parameters of a search in a log, which the dashboard and the API share."""

from scheduler_core.runs.log_query import Query
from scheduler_core.web import params
from scheduler_core.web.errors import RequestError


def search_query() -> Query | None:
    if not (text := params.text("q")):
        return None
    try:
        return Query(text, match_case=params.flag("case"))
    except ValueError as error:
        raise RequestError(400, f"{error}.") from None
