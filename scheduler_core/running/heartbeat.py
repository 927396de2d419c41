"""Telling an outside monitor that a tick did its job, since a dead cron cannot say so itself."""

from scheduler_core.running.runtime import Runtime, Steps
from scheduler_core.running.supervisor import Supervisor


def beat(supervisor: Supervisor) -> Steps[None]:
    reply = yield from supervisor.errands.run(_ping)
    if reply.error:
        supervisor.reporter.warning(f"The ping to SCHEDULE_HEARTBEAT_URL failed: {reply.error}")


def _ping(runtime: Runtime) -> None:
    from scheduler_core.integrations.pings import ping

    ping(runtime.settings.heartbeat_url or "")
