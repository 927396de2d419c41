"""The API's view of the whole scheduler: status, doctor, queues, activity and test alerts."""

from scheduler_core.alerts.send_test import send_test_alert
from scheduler_core.diagnosis.as_json import finding_document
from scheduler_core.diagnosis.doctor import examine
from scheduler_core.queues import overview
from scheduler_core.status import as_json
from scheduler_core.status.as_json import Document, iso, run_document, switch_document
from scheduler_core.status.tasks import Snapshot, pulse
from scheduler_core.store import activity, hosts
from scheduler_core.web import params
from scheduler_core.web.context import current


def status() -> Document:
    with current.engine.store.read() as tx:
        snapshot = Snapshot.read(current.engine, tx)
        return {
            "environment": current.engine.settings.environment,
            "ticks": pulse(tx).state,
            "hosts": [
                as_json.host_document(h, tx.now, current.zone) for h in hosts.latest_first(tx)
            ],
            "switches": [switch_document(switch, current.zone) for switch in snapshot.switches],
        }


def doctor() -> list[Document]:
    return [finding_document(finding) for finding in examine(current.engine)]


def queues() -> Document | None:
    found = overview.overview(current.engine)
    if found is None:
        return None
    return found._asdict() | {
        "queues": [queue._asdict() for queue in found.queues],
        "workers": [
            {"name": worker.name, "state": worker.state, "queues": list(worker.queues)}
            for worker in found.workers
        ],
        "waiting": [
            run_document(run, current.zone) | {"reason": why} for run, why in found.waiting
        ],
        "failed": [run_document(run, current.zone) for run in found.failed],
    }


def activity_log() -> list[Document]:
    limit, before = params.limit(), params.number("before", least=1)
    with current.engine.store.read() as tx:
        entries = activity.newest(tx, limit, before=before)
    return [entry._asdict() | {"at": iso(entry.at, current.zone)} for entry in entries]


def test_alert() -> list[Document]:
    return [
        each._asdict()
        for each in send_test_alert(current.engine, current.actor, params.optional("name"))
    ]
