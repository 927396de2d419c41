"""`run_in_background()`: passing claimed runs to a supervisor in another process."""

import os
from collections.abc import Sequence

from scheduler_core.definition.task import Task
from scheduler_core.engine import Engine
from scheduler_core.errors import StoreError
from scheduler_core.queues.send import forget_job
from scheduler_core.runner.spawn import Child, ChildCall
from scheduler_core.runner.steps import Reporter, Steps
from scheduler_core.runner.supervisor import Supervisor
from scheduler_core.runs.finish import new_supervisor
from scheduler_core.scheduling.start_runs import start_runs
from scheduler_core.store import runs
from scheduler_core.store.models import Run
from scheduler_core.system.processes import this_process


def send_to_background(supervisor: Supervisor, claimed: Sequence[tuple[Task, Run]]) -> Steps[None]:
    nowhere = os.open(os.devnull, os.O_WRONLY)
    try:
        child = supervisor.python.start(nowhere)
        hand_over(supervisor.engine, child, [run for _, run in claimed])
    except (OSError, StoreError) as error:
        supervisor.reporter.warning(f"Background runs stay with this tick: {error}")
        start_runs(supervisor, claimed)
        return
    finally:
        os.close(nowhere)
    yield None


def hand_over(
    engine: Engine, child: Child, claimed: Sequence[Run], replaces_job: str | None = None
) -> None:
    """Name the child as these runs' supervisor, and only then let it begin."""
    try:
        with engine.store.write() as tx:
            runs.change(
                tx, {run.id: {"supervisor": str(child.id), "spool": run.spool} for run in claimed}
            )
    except StoreError:
        child.cancel()
        raise
    child.release(ChildCall(_supervise_own_runs, (replaces_job,)))


def _supervise_own_runs(engine: Engine, replaces_job: str | None) -> int:
    tasks = engine.tasks
    with new_supervisor(engine, Reporter()) as supervisor:
        with engine.store.read() as tx:
            own = [run for run in runs.live(tx) if run.supervisor == this_process()]
        if replaces_job:
            supervisor.start(forget_job(supervisor, replaces_job))
        start_runs(supervisor, [(tasks.get_or_invalid(run.name), run) for run in own])
        supervisor.wait()
    return 0
