"""The API's tasks: listing, explaining, running and stopping them."""

from scheduler_core.actions import run_now
from scheduler_core.actions.stop import stop_task
from scheduler_core.diagnosis.answers import explanation_json
from scheduler_core.diagnosis.why import explain
from scheduler_core.status.as_json import JsonObject, run_json, task_json
from scheduler_core.status.tasks import task_statuses
from scheduler_core.web import params
from scheduler_core.web.context import current


def index() -> list[JsonObject]:
    statuses, zone = task_statuses(current.engine, current.engine.tasks), current.zone
    return [task_json(each, zone) for each in statuses]


def show() -> JsonObject:
    wanted = current.engine.tasks.find(params.required("name"))
    (found,) = task_statuses(current.engine, [wanted])
    return task_json(found, current.zone)


def why() -> JsonObject:
    found = explain(current.engine, params.required("name"), *params.period("at") or ())
    return explanation_json(found, current.zone)


def test_run() -> JsonObject:
    options = params.run_options(params.json_object("params"))
    run = run_now.run_detached(current.engine, params.required("name"), current.actor, options)
    return run_json(run_now.refuse_if_skipped(run), current.zone)


def stop() -> list[JsonObject]:
    stopping = stop_task(current.engine, params.required("name"), current.actor)
    return [run_json(run, current.zone) for run in stopping]
