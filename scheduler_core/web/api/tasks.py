"""The API's tasks: listing, explaining, running and stopping them."""

from scheduler_core.actions import run_now
from scheduler_core.actions.stop import stop_task
from scheduler_core.diagnosis.as_json import explanation_document
from scheduler_core.diagnosis.why import explain
from scheduler_core.status import as_json
from scheduler_core.status.as_json import Document, run_document
from scheduler_core.status.tasks import Snapshot, task_statuses
from scheduler_core.web import params
from scheduler_core.web.context import current


def index() -> list[Document]:
    return [as_json.task_document(each, current.zone) for each in task_statuses(current.engine)]


def show() -> Document:
    wanted = current.engine.tasks.find(params.required("name"))
    with current.engine.store.read() as tx:
        (found,) = Snapshot.read(current.engine, tx).statuses(tx, [wanted])
    return as_json.task_document(found, current.zone)


def why() -> Document:
    found = explain(current.engine, params.required("name"), params.instant("at"))
    return explanation_document(found, current.zone)


def test_run() -> Document:
    run = run_now.run_detached(current.engine, params.required("name"), current.actor)
    return run_document(run_now.refuse_if_skipped(run), current.zone)


def stop() -> list[Document]:
    stopping = stop_task(current.engine, params.required("name"), current.actor)
    return [run_document(run, current.zone) for run in stopping]
