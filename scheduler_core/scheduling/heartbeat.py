"""Telling an outside monitor that a tick did its job, since a dead cron cannot say so itself."""

from scheduler_core.engine import Engine
from scheduler_core.runner.steps import Steps
from scheduler_core.runner.supervisor import Supervisor


def beat(supervisor: Supervisor) -> Steps[None]:
    reply = yield from supervisor.child_calls.run(_ping)
    if reply.error:
        supervisor.reporter.warning(f"The ping to SCHEDULE_HEARTBEAT_URL failed: {reply.error}")


def _ping(engine: Engine) -> None:
    from scheduler_core.notify.ping import ping

    ping(engine.settings.heartbeat_url or "")
