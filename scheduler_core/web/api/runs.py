"""The API's runs: the history, one run, its log, and stopping or retrying it."""

from typing import get_args

from scheduler_core.actions import run_now
from scheduler_core.actions.failed_jobs import retry_job
from scheduler_core.actions.stop import stop_run
from scheduler_core.runner.log_text import read_page, without_colours
from scheduler_core.runs import history
from scheduler_core.status.as_json import (
    Document,
    run_document,
)
from scheduler_core.store.history import Cursor, page_of_runs
from scheduler_core.store.models import Status
from scheduler_core.web import params
from scheduler_core.web.context import current
from scheduler_core.web.errors import RequestError


def index() -> list[Document]:
    name, wanted = params.optional("name"), params.optional("status")
    statuses = set(wanted.split(",")) if wanted else set()
    if not statuses <= set(get_args(Status)):
        raise RequestError(400, f"'status' must be among {', '.join(get_args(Status))}.")
    limit = params.limit()
    # This finds the name as it is stored, or says that there is no such task.
    if name is not None and (newest := history.history(current.engine, name, 1)):
        name = newest[0].name
    before = None
    if last_id := params.number("before", least=1):
        before = Cursor(history.find_run(current.engine, last_id).due_at, last_id)
    with current.engine.store.read() as tx:
        found = page_of_runs(tx, limit, name=name, statuses=statuses, before=before)
    return [run_document(each, current.zone) for each in found]


def show(run_id: int) -> Document:
    return run_document(history.find_run(current.engine, run_id), current.zone)


def log(run_id: int) -> Document:
    found = history.find_run(current.engine, run_id)
    with current.engine.store.read() as tx:
        page = read_page(tx, found, params.number("offset") or 0)
    return page._replace(text=without_colours(page.text))._asdict() | {"status": found.status}


def stop(run_id: int) -> Document:
    return run_document(stop_run(current.engine, run_id, current.actor), current.zone)


def retry(run_id: int) -> Document:
    run = retry_job(current.engine, run_id, current.actor)
    return run_document(run_now.refuse_if_skipped(run), current.zone)
