"""`run_in_background()`: passing runs that have not started to a supervisor in another process."""

import os
from collections.abc import Sequence
from datetime import datetime

from scheduler_core.engine import Engine
from scheduler_core.errors import StoreError
from scheduler_core.queues.send import forget_retried_jobs, send_jobs
from scheduler_core.runner.spawn import Child, ChildCall
from scheduler_core.runner.steps import Reporter, Steps
from scheduler_core.runner.supervisor import Supervisor
from scheduler_core.runs.finish import new_supervisor
from scheduler_core.scheduling.follow_up import FollowUp
from scheduler_core.store import runs, transitions
from scheduler_core.store.models import Run
from scheduler_core.system.processes import this_process


def send_to_background(supervisor: Supervisor, waiting: Sequence[Run]) -> Steps[None]:
    nowhere = os.open(os.devnull, os.O_WRONLY)
    try:
        child = supervisor.python.start(nowhere)
        hand_over(supervisor.engine, child, waiting, since=supervisor.turns.since)
    except (OSError, StoreError) as error:
        supervisor.reporter.warning(f"Background runs stay with this tick: {error}")
        supervisor.supervise(waiting)
        return
    finally:
        os.close(nowhere)
    yield None


def hand_over(
    engine: Engine,
    child: Child,
    waiting: Sequence[Run],
    *,
    since: datetime | None = None,
    replaces_jobs: Sequence[str] = (),
) -> None:
    """Name the child as these runs' supervisor, and only then let it begin."""
    try:
        with engine.store.write() as tx:
            stored = runs.current(tx, waiting).values()
            own = [run for run in stored if run.waits_for and run.supervisor == this_process()]
            transitions.adopt(tx, own, engine.settings.host, str(child.id))
            ids = {run.id for run in own}
            runs.change(tx, {r.id: {"spool": r.spool} for r in waiting if r.spool and r.id in ids})
    except StoreError:
        child.cancel()
        raise
    child.release(ChildCall.of(engine, _supervise_own_runs, since, replaces_jobs))


def _supervise_own_runs(
    engine: Engine, since: datetime | None, replaces_jobs: Sequence[str]
) -> int:
    with new_supervisor(engine, Reporter(), send_jobs) as supervisor:
        supervisor.turns.since = since
        with engine.store.read() as tx:
            live = runs.live(tx)
        if replaces_jobs:
            supervisor.start(forget_retried_jobs(supervisor, replaces_jobs))
        # A test-run has no tick behind it, and its host may not be one that ticks.
        if since:
            _follow_up_here(supervisor, live)
        supervisor.supervise(live)
        supervisor.wait()
    return 0


def _follow_up_here(supervisor: Supervisor, live: Sequence[Run]) -> None:
    def begin(taken: list[Run]) -> None:
        follow_up.note(taken)
        supervisor.supervise(taken)

    follow_up = FollowUp(supervisor, begin)
    follow_up.note(live)
