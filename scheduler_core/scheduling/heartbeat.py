"""The ping to SCHEDULE_HEARTBEAT_URL after each tick, by which a monitor notices a dead cron."""

from scheduler_core.engine import Engine
from scheduler_core.runner.steps import Steps
from scheduler_core.runner.supervisor import Supervisor


def ping_heartbeat_url(supervisor: Supervisor) -> Steps[None]:
    reply = yield from supervisor.child_calls.run(_ping)
    if reply.error:
        supervisor.reporter.warning(f"The ping to SCHEDULE_HEARTBEAT_URL failed: {reply.error}")


def _ping(engine: Engine) -> None:
    from scheduler_core.notify.ping import ping

    ping(engine.settings.heartbeat_url or "")
