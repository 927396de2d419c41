"""Ending a run's processes: TERM, and KILL for those that outlast the grace period."""

import signal

from scheduler_core.running.processes import ProcessId
from scheduler_core.running.runtime import Runtime, Steps

_LOOK_EVERY = 0.02


def end_processes(runtime: Runtime, leader: ProcessId) -> Steps[None]:
    kill_at = runtime.clock.monotonic() + runtime.settings.stop_grace.total_seconds()
    family = leader.family()
    for process in family:
        process.send(signal.SIGTERM)
        # A stopped process would not act on it.
        process.send(signal.SIGCONT)
    while family := {each for each in family if each.is_alive()} or leader.family():
        if runtime.clock.monotonic() >= kill_at:
            for process in family | leader.family():
                process.send(signal.SIGKILL)
        yield _LOOK_EVERY
