"""The one-off runs that wait, and what keeps a request from starting."""

from collections.abc import Sequence
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from scheduler_core.engine import Engine
from scheduler_core.scheduling.run_or_skip import blocking_switch
from scheduler_core.status.ticks import TickHealth
from scheduler_core.store import backfills, one_offs, runs, switches
from scheduler_core.store.models import OneOff, Run, Switch
from scheduler_core.store.transaction import Transaction

# Counting more would make a page's cost grow with the list.
MOST_COUNTED = 1000


class WaitingRun(NamedTuple):
    one_off: OneOff
    # Set once its time has come and a tick has taken it up.
    run: Run | None
    # Completes "It waits for".
    waiting_for: str


class Obstacles:
    """What keeps ticks from starting the requests of a task."""

    def __init__(self, engine: Engine, tx: Transaction) -> None:
        self._tasks, self._tx = engine.tasks, tx

    def of(self, name: str, run: Run | None) -> str | None:
        """Completes "It waits for". None if only its turn has to come."""
        task = self._tasks.get(name)
        if task is None or task.error:
            return f"its task, which {'is invalid' if task else 'this code does not define'}"
        if switch := blocking_switch(task, self._switches, self._tx.now):
            return f"a switch to end: {switch.skip.reason}"
        if not self._is_ticking:
            return "a tick, and no host is ticking"
        return run and ": ".join(filter(None, (run.waiting_for, run.reason)))

    @cached_property
    def _switches(self) -> list[Switch]:
        return switches.lasting(self._tx)

    @cached_property
    def _is_ticking(self) -> bool:
        return TickHealth.read(self._tx).state == "ticking"


def waiting_runs(
    engine: Engine, limit: int, name: str | None = None, after: tuple[datetime, int] | None = None
) -> list[WaitingRun]:
    """Soonest first. `after` is the time and the id of the last one of the previous page."""
    engine.load_tasks()
    found: list[WaitingRun] = []
    with engine.store.read() as tx:
        obstacles, name = Obstacles(engine, tx), name and engine.tasks.current_name(name)
        # Those whose runs have started are still stored, and are few.
        while len(found) < limit and (page := one_offs.soonest(tx, limit, name, after)):
            found += _with_causes(engine, tx, page, obstacles)
            after = page[-1].due_at, page[-1].id
    return found[:limit]


def requested_tasks(engine: Engine) -> set[str]:
    """The names of the tasks that have a one-off request or an unfinished backfill."""
    with engine.store.read() as tx:
        return {*one_offs.task_names(tx), *(each.task for each in backfills.unfinished(tx))}


def count_waiting(engine: Engine, name: str | None = None) -> int:
    """It stops at one more than MOST_COUNTED."""
    with engine.store.read() as tx:
        return one_offs.count_waiting(tx, name, MOST_COUNTED + 1)


def _with_causes(
    engine: Engine, tx: Transaction, page: Sequence[OneOff], obstacles: Obstacles
) -> list[WaitingRun]:
    stored, found = runs.by_id(tx, (each.run_id for each in page if each.run_id)), []
    for each in page:
        run = stored.get(each.run_id or 0)
        if each.run_id and not (run and run.can_be_withdrawn):
            continue
        if each.due_at <= tx.now:
            cause = obstacles.of(each.task, run) or "its turn"
        elif engine.tasks.get(each.task):
            cause = "its time"
        else:
            cause = "its time, and this code does not define its task"
        found.append(WaitingRun(each, run, cause))
    return found
