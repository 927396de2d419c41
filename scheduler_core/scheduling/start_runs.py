"""Starting claimed runs: a job goes to its queue, and the rest to this supervisor."""

from collections.abc import Sequence
from contextlib import suppress

from scheduler_core.definition.task import Task
from scheduler_core.errors import StoreError
from scheduler_core.queues.send import enqueue, goes_to_queue
from scheduler_core.runner.steps import Steps, pause
from scheduler_core.runner.supervisor import Supervisor
from scheduler_core.runs.history import reread
from scheduler_core.store.models import Run

_Claimed = Sequence[tuple[Task, Run]]
_POLL_SECONDS = 0.5


def start_runs(supervisor: Supervisor, claimed: _Claimed) -> None:
    settings = supervisor.engine.settings
    lanes: dict[str, list[tuple[Task, Run]]] = {
        task.lane: [] for task, _ in claimed if task.lane and goes_to_queue(settings, task)
    }
    here, jobs = [], []
    for task, run in claimed:
        if task.lane in lanes:
            lanes[task.lane].append((task, run))
        elif goes_to_queue(settings, task):
            jobs.append((task, run))
        else:
            here.append((task, run))
    if jobs:
        supervisor.start(enqueue(supervisor, jobs))
    for lane in lanes.values():
        supervisor.start(_run_lane_with_jobs(supervisor, lane))
    supervisor.supervise(here)


def _run_lane_with_jobs(supervisor: Supervisor, lane: _Claimed) -> Steps[None]:
    """One after the other, wherever each runs. Nobody waits for a job that is the last."""
    supervised_runs = supervisor.writer.live
    # Supervised from the start, so that their leases are renewed and they can be stopped.
    waiting = [supervisor.writer.add(task, run) for task, run in lane]
    while waiting:
        turn = waiting.pop(0)
        if turn.has_begun:
            continue
        if turn.stop or not goes_to_queue(supervisor.engine.settings, turn.task):
            supervisor.supervise([(turn.task, turn.run)])[0].stop = turn.stop
        else:
            del supervised_runs[turn.run.id]
            yield from enqueue(supervisor, [(turn.task, turn.run)])
        while turn.run.id in supervised_runs:
            yield None
        while any(not each.has_begun for each in waiting) and _is_live(supervisor, turn.run):
            yield from pause(supervisor.engine.clock, _POLL_SECONDS)


def _is_live(supervisor: Supervisor, run: Run) -> bool:
    with suppress(StoreError):
        return reread(supervisor.engine, run)[0].is_live
    return True
