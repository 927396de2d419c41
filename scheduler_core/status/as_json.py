"""Tasks, runs, hosts and locks as JSON objects, the same for `--json` and the API."""

from datetime import datetime, tzinfo
from typing import Any

from scheduler_core.clock import MINUTE
from scheduler_core.status.tasks import TaskStatus
from scheduler_core.status.ticks import TickHealth
from scheduler_core.store.models import Host, Lock, Run, Switch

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
    }


def run_json(run: Run, zone: tzinfo) -> JsonObject:
    return {
        "id": run.id,
        "name": run.name,
        "slot": iso(run.slot, zone),
        "last_slot": iso(run.slot and run.due_at, zone),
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
