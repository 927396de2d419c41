"""What an admin's token may do. The activity log names the token."""

from scheduler_core.actions import locks, run_now, stop, switches
from scheduler_core.actions.failed_jobs import retry_job
from scheduler_core.actions.switches import OperatorSwitch
from scheduler_core.alerts.send_test import send_test_alert
from scheduler_core.errors import RefusedError
from scheduler_core.status.as_json import Document, lock_document, run_document, switch_document
from scheduler_core.store.models import Run
from scheduler_core.web.api.call import Call


def test_run(call: Call) -> Document:
    return _started(call, run_now.run_detached(call.engine, call.required("name"), call.actor))


def retry(call: Call, run_id: int) -> Document:
    return _started(call, retry_job(call.engine, run_id, call.actor))


def _started(call: Call, run: Run) -> Document:
    return run_document(run_now.refuse_if_skipped(run), call.zone)


def stop_task(call: Call) -> list[Document]:
    stopping = stop.stop_task(call.engine, call.required("name"), call.actor)
    return [run_document(run, call.zone) for run in stopping]


def stop_run(call: Call, run_id: int) -> Document:
    return run_document(stop.stop_run(call.engine, run_id, call.actor), call.zone)


def switch(kind: OperatorSwitch, call: Call) -> Document:
    placed = switches.turn_on(
        call.engine,
        kind,
        call.actor,
        name=call.required("name") if kind == "disabled" else None,
        reason=call.text("reason"),
        duration=call.duration("duration"),
    )
    return switch_document(placed, call.zone)


def lift(kind: OperatorSwitch, call: Call) -> Document:
    name = call.required("name") if kind == "disabled" else None
    return {"changed": switches.turn_off(call.engine, kind, call.actor, name=name)}


def clear_lock(call: Call, run_id: int) -> Document:
    found = locks.clear_locks(call.engine, call.actor, run_id=run_id, force=call.flag("force"))
    if not found.cleared:
        alive = f"Run {run_id} is alive, so its lock was kept. Stop it, or pass `force`."
        raise RefusedError(alive if found.kept else f"Run {run_id} holds no lock.")
    return lock_document(found.cleared[0], call.zone)


def clear_locks(call: Call) -> Document:
    name, force = call.text("name"), call.flag("force")
    found = locks.clear_locks(call.engine, call.actor, name=name, force=force)
    return {
        word: [lock_document(lock, call.zone) for lock in locks]
        for word, locks in found._asdict().items()
    }


def test_alert(call: Call) -> list[Document]:
    return [each._asdict() for each in send_test_alert(call.engine, call.actor, call.text("name"))]
