"""The API's runs: the history, one run, its log, and stopping or retrying it."""

from typing import get_args

from scheduler_core.actions import run_now
from scheduler_core.actions.failed_jobs import retry_job
from scheduler_core.actions.stop import stop_run
from scheduler_core.reasons import Status
from scheduler_core.runner.log_text import without_colours
from scheduler_core.runs.history import find_run, list_runs, stored_name
from scheduler_core.runs.output import log_from
from scheduler_core.status.as_json import JsonObject, run_json
from scheduler_core.web import params
from scheduler_core.web.context import current
from scheduler_core.web.errors import RequestError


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
    found, page = log_from(current.engine, run_id, params.number("offset") or 0)
    return page._replace(text=without_colours(page.text))._asdict() | {"status": found.status}


def stop(run_id: int) -> JsonObject:
    return run_json(stop_run(current.engine, run_id, current.actor), current.zone)


def retry(run_id: int) -> JsonObject:
    run = retry_job(current.engine, run_id, current.actor)
    return run_json(run_now.refuse_if_skipped(run), current.zone)
