"""Whether a run that the database calls live is still alive."""

from datetime import datetime

from scheduler_core.store.models import Liveness, Run
from scheduler_core.system.processes import ProcessId
from scheduler_core.time_limits import LEASE, STALLED_AFTER


def liveness(run: Run, now: datetime) -> Liveness:
    if run.waits_for:
        return "waiting"
    supervisor = ProcessId.local(run.supervisor)
    if supervisor is None:
        return "silent" if lease_lapsed(run, now) else "alive"
    return "alive" if supervisor.is_alive() or processes_live_here(run) else "dead"


def with_liveness(run: Run, now: datetime) -> Run:
    return run._replace(liveness=liveness(run, now)) if run.is_live else run


def is_supervised(run: Run, now: datetime) -> bool:
    """Whether the run works, or has a supervisor that will start it."""
    if run.waits_for:
        return not is_abandoned(run.supervisor, run.heartbeat_at or now, now)
    return run.is_live and liveness(run, now) == "alive"


def is_abandoned(supervisor: str | None, heartbeat_at: datetime, now: datetime) -> bool:
    """Whether work that has no process may be taken from this supervisor, if it has one."""
    if local := ProcessId.local(supervisor):
        return not local.is_alive() or now - heartbeat_at > LEASE
    return not supervisor or now - heartbeat_at > STALLED_AFTER


def processes_live_here(run: Run) -> bool:
    process = ProcessId.local(run.process)
    return process is not None and process.session_is_alive()


def lease_lapsed(run: Run, now: datetime) -> bool:
    return run.heartbeat_at is not None and now - run.heartbeat_at > LEASE
