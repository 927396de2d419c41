"""Passing claimed runs to a supervisor in another process."""

import os
from collections.abc import Sequence

from scheduler_core.definition.task import Task
from scheduler_core.definition.task_set import TaskSet
from scheduler_core.engine.enqueueing import forget_job, set_going
from scheduler_core.errors import StoreError
from scheduler_core.running.launcher import Child
from scheduler_core.running.processes import ProcessId
from scheduler_core.running.recorder import Ending, Watch
from scheduler_core.running.runtime import Order, Reporter, Runtime, Steps
from scheduler_core.running.supervisor import Supervisor
from scheduler_core.store import runs
from scheduler_core.store.records import Run


def send_to_background(supervisor: Supervisor, claimed: Sequence[tuple[Task, Run]]) -> Steps[None]:
    nowhere = os.open(os.devnull, os.O_WRONLY)
    try:
        child = supervisor.python.start(nowhere)
        hand_over(supervisor.runtime, child, [run for _, run in claimed])
    except (OSError, StoreError) as error:
        supervisor.reporter.warning(f"Background runs stay with this tick: {error}")
        set_going(supervisor, claimed)
        return
    finally:
        os.close(nowhere)
    yield None


def hand_over(
    runtime: Runtime, child: Child, claimed: Sequence[Run], replaces_job: str | None = None
) -> None:
    """Name the child as these runs' supervisor, and only then let it begin."""
    try:
        with runtime.store.write() as tx:
            runs.change(
                tx, {run.id: {"supervisor": str(child.id), "spool": run.spool} for run in claimed}
            )
    except StoreError:
        child.dismiss()
        raise
    child.release(Order(_supervise_own_runs, (replaces_job,)))


def _supervise_own_runs(runtime: Runtime, replaces_job: str | None) -> int:
    me = str(ProcessId.of(os.getpid()))
    tasks = runtime.tasks
    with Supervisor(runtime, Reporter()) as supervisor:
        with runtime.store.read() as tx:
            own = [run for run in runs.live(tx) if run.supervisor == me]
        if replaces_job:
            supervisor.start(forget_job(supervisor, replaces_job))
        refuse_invalid(set_going(supervisor, [(task_of(tasks, run), run) for run in own]))
        supervisor.wait()
    return 0


def refuse_invalid(watches: list[Watch]) -> list[Watch]:
    for watch in watches:
        if watch.task.error:
            watch.stop = Ending("failed", f"could not start: {watch.task.error}")
    return watches


def task_of(tasks: TaskSet, run: Run) -> Task:
    """The task of a run that another process claimed, with other definitions perhaps."""
    error = "a fresh start of the app does not define it; restart the app, or set SCHEDULE_APP"
    return tasks.get(run.name) or Task(run.name, "call", None, "", 0, error=error)
