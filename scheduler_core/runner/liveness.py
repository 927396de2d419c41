"""Whether a run that the database calls live is still alive."""

from datetime import datetime
from typing import Literal

from scheduler_core.store.models import Run
from scheduler_core.system.processes import ProcessId
from scheduler_core.time_limits import LEASE

# "silent": its processes cannot be seen from here, and its lease has lapsed.
Liveness = Literal["alive", "dead", "silent"]


def liveness(run: Run, now: datetime) -> Liveness:
    supervisor = ProcessId.local(run.supervisor)
    if supervisor is None:
        return "silent" if lease_lapsed(run, now) else "alive"
    return "alive" if supervisor.is_alive() or processes_live_here(run) else "dead"


def processes_live_here(run: Run) -> bool:
    process = ProcessId.local(run.process)
    return process is not None and process.session_is_alive()


def lease_lapsed(run: Run, now: datetime) -> bool:
    return run.heartbeat_at is not None and now - run.heartbeat_at > LEASE
