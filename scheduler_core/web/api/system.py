"""The API's view of the whole scheduler: status, doctor, queues, activity, alerts and healthz."""

from werkzeug.wrappers import Response

from scheduler_core.alerts.send_test import send_test_alert
from scheduler_core.diagnosis.answers import finding_json
from scheduler_core.diagnosis.doctor import examine
from scheduler_core.errors import SchedulerError
from scheduler_core.queues import overview
from scheduler_core.status.activity import list_activity
from scheduler_core.status.as_json import JsonObject, host_json, iso, run_json, switch_json
from scheduler_core.status.tasks import read_snapshot
from scheduler_core.status.ticks import tick_health
from scheduler_core.web import params
from scheduler_core.web.context import current


def status() -> JsonObject:
    snapshot = read_snapshot(current.engine)
    ticks = snapshot.ticks
    return {
        "environment": current.engine.settings.environment,
        "ticks": ticks.state,
        "hosts": [host_json(host, ticks, current.zone) for host in ticks.hosts],
        "switches": [switch_json(switch, current.zone) for switch in snapshot.switches],
    }


def doctor() -> list[JsonObject]:
    return [finding_json(finding) for finding in examine(current.engine)]


def queues() -> JsonObject | None:
    found = overview.overview(current.engine)
    if found is None:
        return None
    return found._asdict() | {
        "queues": [queue._asdict() for queue in found.queues],
        "workers": [
            {"name": worker.name, "state": worker.state, "queues": list(worker.queues)}
            for worker in found.workers
        ],
        "waiting": [run_json(run, current.zone) | {"reason": why} for run, why in found.waiting],
        "failed": [run_json(run, current.zone) for run in found.failed],
    }


def activity_log() -> list[JsonObject]:
    entries = list_activity(current.engine, params.limit(), params.number("before", least=1))
    return [entry._asdict() | {"at": iso(entry.at, current.zone)} for entry in entries]


def test_alert() -> list[JsonObject]:
    sent = send_test_alert(current.engine, current.actor, params.optional("name"))
    return [each._asdict() for each in sent]


def healthz() -> Response:
    """It is open to anyone, and its status is all that it reveals."""
    try:
        is_healthy = tick_health(current.engine).state == "ticking"
    except SchedulerError:
        is_healthy = False
    text, code = ("ok\n", 200) if is_healthy else ("unhealthy\n", 503)
    return Response(text, code, mimetype="text/plain")
