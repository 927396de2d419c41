"""Many real ticks in one process, which spares each its boot."""

import os
import sys
from datetime import timedelta

from scheduler_core.runner.steps import Reporter
from scheduler_core.scheduling.tick import run_tick
from tests.support.project import instant


def ticks(project, *times, hosts=("web-1",), env=None):
    """At each time, a tick on each host. Returns the warnings."""
    steps = [f"{host}@{time}" for time in times for host in hosts]
    process = project.start(sys.executable, "-m", __name__, *steps, env=env)
    stdout, stderr = process.communicate(timeout=200)
    assert process.returncode == 0, stderr
    return stdout


def minutes(first, count, every=1):
    return [(instant(first) + timedelta(minutes=n * every)).isoformat() for n in range(count)]


class Printer(Reporter):
    def warning(self, message):
        print(message, flush=True)


if __name__ == "__main__":
    from app import app, schedule

    previous = None
    for step in sys.argv[1:]:
        os.environ["SCHEDULE_HOST"], time = step.split("@")
        if time != previous:
            schedule.clock.set(instant(time))
        previous = time
        engine = app.extensions["scheduler"].new_engine()
        run_tick(engine, Printer(), started=engine.clock.now())
        engine.store.close()
