"""What any token may see."""

from typing import get_args

from werkzeug.exceptions import BadRequest

from scheduler_core.diagnosis.as_json import explanation_document, finding_document
from scheduler_core.diagnosis.doctor import examine
from scheduler_core.diagnosis.why import explain
from scheduler_core.queues import overview
from scheduler_core.runner.log_text import read_page, without_colours
from scheduler_core.runs import history
from scheduler_core.status import as_json
from scheduler_core.status.as_json import Document, iso, run_document
from scheduler_core.status.tasks import Snapshot, pulse, task_statuses
from scheduler_core.store import activity, hosts
from scheduler_core.store.history import Cursor, page_of_runs
from scheduler_core.store.models import Status
from scheduler_core.web.api.call import Call

_PAGE, _LARGEST_PAGE = 50, 1000


def status(call: Call) -> Document:
    with call.engine.store.read() as tx:
        snapshot = Snapshot.read(call.engine, tx)
        return {
            "environment": call.engine.settings.environment,
            "ticks": pulse(tx).state,
            "hosts": [as_json.host_document(h, tx.now, call.zone) for h in hosts.latest_first(tx)],
            "switches": [
                as_json.switch_document(switch, call.zone) for switch in snapshot.switches
            ],
        }


def tasks(call: Call) -> list[Document]:
    return [as_json.task_document(each, call.zone) for each in task_statuses(call.engine)]


def task(call: Call) -> Document:
    wanted = call.engine.tasks.find(call.required("name"))
    with call.engine.store.read() as tx:
        (found,) = Snapshot.read(call.engine, tx).statuses(tx, [wanted])
    return as_json.task_document(found, call.zone)


def why(call: Call) -> Document:
    found = explain(call.engine, call.required("name"), call.instant("at"))
    return explanation_document(found, call.zone)


def doctor(call: Call) -> list[Document]:
    return [finding_document(finding) for finding in examine(call.engine)]


def runs(call: Call) -> list[Document]:
    name, wanted = call.text("name"), call.text("status")
    statuses = set(wanted.split(",")) if wanted else set()
    if not statuses <= set(get_args(Status)):
        raise BadRequest(f"'status' must be among {', '.join(get_args(Status))}.")
    limit = call.number("limit", _PAGE, 1, _LARGEST_PAGE)
    # This finds the name as it is stored, or says that there is no such task.
    if name is not None and (newest := history.history(call.engine, name, 1)):
        name = newest[0].name
    before = None
    if last_id := call.number("before", 0, 1):
        before = Cursor(history.find_run(call.engine, last_id).due_at, last_id)
    with call.engine.store.read() as tx:
        found = page_of_runs(tx, limit, name=name, statuses=statuses, before=before)
    return [run_document(each, call.zone) for each in found]


def run(call: Call, run_id: int) -> Document:
    return run_document(history.find_run(call.engine, run_id), call.zone)


def log(call: Call, run_id: int) -> Document:
    found = history.find_run(call.engine, run_id)
    with call.engine.store.read() as tx:
        page = read_page(tx, found, call.number("offset", 0))
    return page._replace(text=without_colours(page.text))._asdict() | {"status": found.status}


def locks(call: Call) -> list[Document]:
    with call.engine.store.read() as tx:
        held = Snapshot.read(call.engine, tx).locks
    return [
        as_json.lock_document(lock, call.zone) | {"holder": liveness}
        for of_task in held.values()
        for lock, liveness in of_task
    ]


def activity_log(call: Call) -> list[Document]:
    limit, before = call.number("limit", _PAGE, 1, _LARGEST_PAGE), call.number("before", 0, 1)
    with call.engine.store.read() as tx:
        entries = activity.newest(tx, limit, before=before or None)
    return [entry._asdict() | {"at": iso(entry.at, call.zone)} for entry in entries]


def queue_overview(call: Call) -> Document | None:
    found = overview.overview(call.engine)
    if found is None:
        return None
    return found._asdict() | {
        "queues": [queue._asdict() for queue in found.queues],
        "workers": [
            {"name": worker.name, "state": worker.state, "queues": list(worker.queues)}
            for worker in found.workers
        ],
        "waiting": [run_document(run, call.zone) | {"reason": why} for run, why in found.waiting],
        "failed": [run_document(run, call.zone) for run in found.failed],
    }
