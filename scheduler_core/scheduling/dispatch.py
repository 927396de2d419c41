"""From due slots to runs: decide on each, ask its conditions, claim it, and start it."""

from collections.abc import Sequence
from typing import NamedTuple

from scheduler_core.engine import Engine
from scheduler_core.errors import StoreError
from scheduler_core.queues.send import goes_to_queue
from scheduler_core.reasons import Skip
from scheduler_core.runner.steps import Steps
from scheduler_core.runner.supervisor import Supervisor
from scheduler_core.scheduling.background import send_to_background
from scheduler_core.scheduling.run_or_skip import ask_conditions, decide
from scheduler_core.scheduling.start_runs import start_runs
from scheduler_core.store import claims, switches
from scheduler_core.store.claims import Claim, Claimant
from scheduler_core.store.models import Run, Switch
from scheduler_core.store.transaction import Transaction
from scheduler_core.system.processes import this_process


class Claimed(NamedTuple):
    runs: list[Run]
    # Claims that wait for conditions: one alone, or those of a lane together.
    pending: list[list[Claim]]


def claimant(engine: Engine) -> Claimant:
    return Claimant(engine.settings.host, this_process(), engine.clock.now())


class Dispatcher:
    def __init__(self, engine: Engine, supervisor: Supervisor, *, detaches: bool) -> None:
        self._engine = engine
        self._supervisor = supervisor
        self._detaches = detaches
        self.pending_groups = 0
        self.failure: StoreError | None = None

    def claim(
        self, tx: Transaction, wanted: Sequence[Claim], in_force: Sequence[Switch]
    ) -> Claimed:
        """Claim at once what has no condition to wait for. Pass the result to `begin`."""
        decided = self._decided(tx, wanted, in_force)
        conditional = [
            each for each in decided if not each.skip and each.task.has_callable_conditions
        ]
        names = {each.task.name for each in conditional}
        lanes = {each.task.lane for each in conditional if each.task.lane}
        ready: list[Claim] = []
        waiting: list[Claim] = []
        for each in decided:
            (waiting if each.task.name in names or each.task.lane in lanes else ready).append(each)
        me = claimant(self._engine)
        groups: dict[tuple[str | None, str], list[Claim]] = {}
        for each in claims.still_free(tx, waiting, me):
            lane = each.task.lane
            groups.setdefault((lane, "" if lane else each.task.name), []).append(each)
        return Claimed(claims.claim(tx, ready, me), list(groups.values()))

    def begin(self, claimed: Claimed) -> None:
        """Call after the commit."""
        tasks = self._engine.tasks
        live = [(tasks.find(run.name), run) for run in claimed.runs if run.is_live]
        # A lane stays together, so it goes to the background only as a whole.
        foreground_lanes = {task.lane for task, _ in live if task.lane and not task.in_background}
        here, background = [], []
        for task, run in live:
            detaches = self._detaches and task.in_background and task.lane not in foreground_lanes
            # Nobody waits for a queued job anyway, unless its lane does.
            if detaches and (task.lane or not goes_to_queue(self._engine.settings, task)):
                background.append((task, run))
            else:
                here.append((task, run))
        start_runs(self._supervisor, here)
        if background:
            self._supervisor.start(send_to_background(self._supervisor, background))
        for run in claimed.runs:
            if not run.is_live:
                self._supervisor.announce(run)
        for group in claimed.pending:
            self.pending_groups += 1
            self._supervisor.start(self._claim_after_conditions(group))

    def _decided(
        self, tx: Transaction, wanted: Sequence[Claim], in_force: Sequence[Switch]
    ) -> list[Claim]:
        environment = self._engine.settings.environment
        # An interrupt ends sub-minute loops, and does not apply to a tick that began after it.
        applying = [switch for switch in in_force if switch.kind != "interrupted"]
        return [
            each._replace(skip=each.skip or decide(each.task, environment, applying, tx.now))
            for each in wanted
        ]

    def _claim_after_conditions(self, group: list[Claim]) -> Steps[None]:
        answered = []
        for each in group:
            skip: Skip | None = each.skip
            if not skip and each.task.has_callable_conditions:
                skip = yield from ask_conditions(self._supervisor.child_calls, each.task)
            answered.append(each._replace(skip=skip))
        if self._supervisor.is_shutting_down:
            answered = []
        try:
            with self._engine.store.write() as tx:
                decided = self._decided(tx, answered, switches.active(tx))
                added = claims.claim(tx, decided, claimant(self._engine))
        except StoreError as error:
            self.failure = error
        else:
            self.begin(Claimed(added, []))
        self.pending_groups -= 1
