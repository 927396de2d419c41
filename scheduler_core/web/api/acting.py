"""What an admin's token may do. The activity log names the token."""

from scheduler_core.engine import actions, manual, queues
from scheduler_core.engine.actions import Switch
from scheduler_core.engine.documents import Document, hold_document, lock_document, run_document
from scheduler_core.engine.test_alert import send_test_alert
from scheduler_core.errors import RefusedError
from scheduler_core.store.records import Run
from scheduler_core.web.api.call import Call


def test_run(call: Call) -> Document:
    return _started(call, manual.run_detached(call.engine, call.required("name"), call.actor))


def retry(call: Call, run_id: int) -> Document:
    return _started(call, queues.retry_job(call.engine, run_id, call.actor))


def _started(call: Call, run: Run) -> Document:
    return run_document(manual.refuse_if_skipped(run), call.zone)


def stop_task(call: Call) -> list[Document]:
    stopping = actions.stop_task(call.engine, call.required("name"), call.actor)
    return [run_document(run, call.zone) for run in stopping]


def stop_run(call: Call, run_id: int) -> Document:
    return run_document(actions.stop_run(call.engine, run_id, call.actor), call.zone)


def hold(kind: Switch, call: Call) -> Document:
    placed = actions.place_hold(
        call.engine,
        kind,
        call.actor,
        name=call.required("name") if kind == "disabled" else None,
        reason=call.text("reason"),
        duration=call.duration("duration"),
    )
    return hold_document(placed, call.zone)


def lift(kind: Switch, call: Call) -> Document:
    name = call.required("name") if kind == "disabled" else None
    return {"changed": actions.lift_hold(call.engine, kind, call.actor, name=name)}


def clear_lock(call: Call, run_id: int) -> Document:
    found = actions.clear_locks(call.engine, call.actor, run_id=run_id, force=call.flag("force"))
    if not found.cleared:
        alive = f"Run {run_id} is alive, so its lock was kept. Stop it, or pass `force`."
        raise RefusedError(alive if found.kept else f"Run {run_id} holds no lock.")
    return lock_document(found.cleared[0], call.zone)


def clear_locks(call: Call) -> Document:
    name, force = call.text("name"), call.flag("force")
    found = actions.clear_locks(call.engine, call.actor, name=name, force=force)
    return {
        word: [lock_document(lock, call.zone) for lock in locks]
        for word, locks in found._asdict().items()
    }


def test_alert(call: Call) -> list[Document]:
    return [each._asdict() for each in send_test_alert(call.engine, call.actor, call.text("name"))]
