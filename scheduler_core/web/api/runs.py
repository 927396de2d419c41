"""The API's runs: the history, one run, its log, and stopping or retrying it."""

from typing import get_args

from scheduler_core.actions import run_now
from scheduler_core.actions.failed_jobs import retry_job
from scheduler_core.actions.stop import stop_run
from scheduler_core.reasons import Status
from scheduler_core.runner.log_text import without_colours
from scheduler_core.runs.history import find_run, list_runs, stored_name
from scheduler_core.runs.log_lines import MOST_CONTEXT, Line, lines_around
from scheduler_core.runs.log_search import Search
from scheduler_core.runs.output import log_from
from scheduler_core.runs.stored_log import StoredLog, open_log
from scheduler_core.status.as_json import JsonObject, run_json
from scheduler_core.web import params
from scheduler_core.web.context import current
from scheduler_core.web.errors import RequestError
from scheduler_core.web.log_params import search_query


def index() -> list[JsonObject]:
    name, wanted = params.optional("name"), params.optional("status")
    statuses = set(wanted.split(",")) if wanted else set()
    if not statuses <= set(get_args(Status)):
        raise RequestError(400, f"'status' must be among {', '.join(get_args(Status))}.")
    engine, limit, last_id = current.engine, params.limit(), params.number("before", least=1)
    name = None if name is None else stored_name(engine, name)
    before = (find_run(engine, last_id).due_at, last_id) if last_id else None
    found = list_runs(engine, limit, name=name, statuses=statuses, before=before)
    return [run_json(each, current.zone) for each in found]


def show(run_id: int) -> JsonObject:
    return run_json(find_run(current.engine, run_id), current.zone)


def log(run_id: int) -> JsonObject:
    with open_log(current.engine, run_id) as stored:
        page = log_from(stored, params.number("offset") or 0)
        return page._replace(text=without_colours(page.text))._asdict() | _about(stored)


def search(run_id: int) -> JsonObject:
    if (query := search_query()) is None:
        raise RequestError(400, "'q' is missing.")
    context, offset, limit = _context(), params.number("offset") or 0, params.limit()
    with open_log(current.engine, run_id) as stored:
        found, about = Search(stored, query), _about(stored)
    lines, next_offset = found.page(context, offset, limit)
    listed = [_line_json(line, is_match) for line, is_match in lines]
    return {"total": found.total, "lines": listed, "next_offset": next_offset} | about


def line(run_id: int) -> JsonObject:
    number, at, context = params.number("line", least=1), params.number("at"), _context()
    if (number is None) == (at is None):
        raise RequestError(400, "Give either 'line' or 'at'.")
    with open_log(current.engine, run_id) as stored:
        at = stored.find_line(number, at)
        window = lines_around(stored, at, context)
        wanted = window.line_at(at)
        return {"lines": [_line_json(x, x is wanted) for x in window.lines]} | _about(stored)


def _context() -> int:
    return params.number("context", most=MOST_CONTEXT) or 0


def _line_json(line: Line, is_match: bool) -> JsonObject:
    text = without_colours(line.text).removesuffix("\n")
    return {"at": line.at, "line": line.number, "text": text, "is_match": is_match}


def _about(stored: StoredLog) -> JsonObject:
    cuts = [{"start": gap.start, "bytes": gap.size} for gap in stored.gaps]
    return {"status": stored.run.status, "cuts": cuts}


def stop(run_id: int) -> JsonObject:
    return run_json(stop_run(current.engine, run_id, current.actor), current.zone)


def retry(run_id: int) -> JsonObject:
    run = retry_job(current.engine, run_id, current.actor)
    return run_json(run_now.refuse_if_skipped(run), current.zone)
