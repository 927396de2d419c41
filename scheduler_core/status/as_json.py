"""Tasks, runs, hosts and locks as JSON objects, the same for `--json` and the API."""

from datetime import datetime, tzinfo
from typing import TYPE_CHECKING, Any

from scheduler_core.clock import MINUTE
from scheduler_core.definition.describe import describe_in_code, describe_times
from scheduler_core.definition.task import Task
from scheduler_core.status.tasks import TaskStatus
from scheduler_core.status.ticks import TickHealth
from scheduler_core.store.models import Host, Lock, OneOff, Run, Switch

if TYPE_CHECKING:
    from scheduler_core.definition.parameter_types import Parameter
    from scheduler_core.status.backfills import BackfillStatus, SlotStatus
    from scheduler_core.status.requests import WaitingRun
    from scheduler_core.store.past_slots import SlotRecord

JsonObject = dict[str, Any]


def iso(instant: datetime | None, zone: tzinfo) -> str | None:
    return instant.astimezone(zone).isoformat() if instant else None


def task_json(status: TaskStatus, zone: tzinfo) -> JsonObject:
    task, timetable = status.task, status.task.timetable
    return {
        "name": task.name,
        "kind": task.kind,
        "expression": timetable.expression if timetable else None,
        "every_seconds": timetable.every_seconds if timetable else None,
        "schedule": describe_times(task),
        "override": _override_json(task, zone),
        "finished": status.is_finished,
        "timezone": task.timezone,
        "next_due": iso(status.next_due, zone),
        "enabled": status.enabled,
        "locked": bool(status.locks),
        "last_status": status.last.status if status.last else None,
        "last_reason": status.last.reason if status.last else None,
        "state": status.state,
        "error": f"{task.location}: {task.error}" if task.error else None,
        "description": task.description,
        "tags": list(task.tags),
        "conditional": task.has_callable_conditions,
        "skip_reason": status.skip.reason if status.skip else None,
        "depends_on": list(task.depends_on),
        "parameters": [*map(_parameter_json, task.parameters)],
    }


def _override_json(task: Task, zone: tzinfo) -> JsonObject | None:
    if (override := task.override) is None:
        return None
    in_code = describe_in_code(task)
    return {
        "expression": override.expression,
        "reason": override.reason,
        "set_by": override.set_by,
        "set_at": iso(override.set_at, zone),
        "replaced": override.replaced_words,
        "in_code": in_code.words,
        "code_changed": in_code.has_changed,
    }


def _parameter_json(parameter: "Parameter") -> JsonObject:
    return {
        "name": parameter.name,
        "type": parameter.type.kind,
        "choices": list(parameter.type.choices),
        "default": parameter.default,
        "required": parameter.is_required,
        "list": parameter.is_list,
        "hidden": parameter.is_hidden,
        "help": parameter.help,
    }


def run_json(run: Run, zone: tzinfo) -> JsonObject:
    return {
        "id": run.id,
        "name": run.name,
        "slot": iso(run.for_slot, zone),
        "last_slot": iso(run.due_at if run.slot else run.for_slot, zone),
        "count": run.slot_count,
        "trigger": run.trigger,
        "requested_by": run.requested_by,
        "status": run.status,
        "reason": run.reason,
        "waits_for": run.waits_for,
        "liveness": run.liveness,
        "exit_code": run.exit_code,
        "host": run.host,
        "started_at": iso(run.started_at, zone),
        "minutes_late": run.lateness // MINUTE if run.lateness else 0,
        "finished_at": iso(run.finished_at, zone),
        "attempts": run.attempts_made,
        "notes": run.notes or [],
        "params": run.params or {},
        "progress": run.reported._asdict() if run.reported else None,
        "backfill": run.request_id if run.trigger == "backfill" else None,
        "key": run.request_key,
    }


def one_off_json(one_off: OneOff, zone: tzinfo) -> JsonObject:
    return {
        "id": one_off.id,
        "name": one_off.task,
        "key": one_off.key,
        "at": iso(one_off.due_at, zone),
        "params": one_off.params or {},
        "requested_by": one_off.requested_by,
        "requested_at": iso(one_off.asked_at, zone),
    }


def waiting_json(waiting: "WaitingRun", zone: tzinfo) -> JsonObject:
    state = {"run_id": waiting.one_off.run_id, "waiting_for": waiting.waiting_for}
    return one_off_json(waiting.one_off, zone) | state


def slot_record_json(record: "SlotRecord", zone: tzinfo) -> JsonObject:
    return {"slot": iso(record.slot, zone), "host": record.scope or None, "status": record.state}


def backfill_json(status: "BackfillStatus", zone: tzinfo) -> JsonObject:
    backfill = status.backfill
    return {
        "id": backfill.id,
        "name": backfill.task,
        "from": iso(backfill.first_slot, zone),
        "to": iso(backfill.last_slot, zone),
        "all": backfill.repeats,
        "params": backfill.params or {},
        "requested_by": backfill.requested_by,
        "requested_at": iso(backfill.asked_at, zone),
        "finished_at": iso(backfill.ended_at, zone),
        "state": status.state,
        "reason": backfill.reason,
        "waiting_for": status.waiting_for,
        "total": status.total,
        "done": status.done,
        "failed": status.failed,
        "counts": status.counts,
        "live": [run_json(run, zone) for run in status.live],
    }


def backfill_slot_json(status: "SlotStatus", zone: tzinfo) -> JsonObject:
    slot = status.slot
    return {
        "slot": iso(slot.slot, zone),
        "host": slot.scope or None,
        "status": slot.status,
        "run_id": slot.run_id,
        "reason": status.run and status.run.reason,
        "made_up_by": status.made_up_by and status.made_up_by.id,
    }


def host_json(host: Host, ticks: TickHealth, zone: tzinfo) -> JsonObject:
    return {
        "name": host.name,
        "state": ticks.state_of(host),
        "last_tick_at": iso(host.last_tick_at, zone),
        "skew_seconds": host.skew / 1000,
        "source": host.profile.get("source"),
    }


def switch_json(switch: Switch, zone: tzinfo) -> JsonObject:
    times = {"started_at": iso(switch.started_at, zone), "ends_at": iso(switch.ends_at, zone)}
    return switch._asdict() | times


def lock_json(lock: Lock, zone: tzinfo) -> JsonObject:
    return {
        "name": lock.run.name,
        "run_id": lock.run.id,
        "host": lock.run.host,
        "acquired_at": iso(lock.acquired_at, zone),
        "expires_at": iso(lock.expires_at, zone),
    }
