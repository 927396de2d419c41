"""From due slots to runs: decide on each, ask its conditions, claim it, and start it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from scheduler_core.clock import minute_of
from scheduler_core.engine import Engine
from scheduler_core.errors import StoreError
from scheduler_core.reasons import Skip
from scheduler_core.runner.conditions import ask_conditions
from scheduler_core.runner.steps import Steps, pause
from scheduler_core.runner.supervisor import Supervisor
from scheduler_core.runs.request import claimant, request_runs
from scheduler_core.scheduling.background import send_to_background
from scheduler_core.scheduling.follow_up import FollowUp
from scheduler_core.scheduling.run_or_skip import decide
from scheduler_core.scheduling.waiting import adopt_if_still_left
from scheduler_core.store import claims, switches
from scheduler_core.store.claims import Claim
from scheduler_core.store.isolation import may_pass, separately, write_isolating
from scheduler_core.store.models import Run, Switch
from scheduler_core.store.transaction import Transaction

_RETRY_SECONDS = 0.5


class Claimed(NamedTuple):
    runs: list[Run]
    # Claims that wait for conditions: one alone, or those of a lane together.
    pending: Sequence[list[Claim]] = ()


class Dispatcher:
    def __init__(self, engine: Engine, supervisor: Supervisor, *, detaches: bool) -> None:
        self._engine = engine
        self._supervisor = supervisor
        self._detaches = detaches
        self.pending_groups = 0
        self.follow_up = FollowUp(supervisor, lambda taken: self.begin(Claimed(taken)))

    def claim(
        self, tx: Transaction, wanted: Sequence[Claim], in_force: Sequence[Switch]
    ) -> Claimed:
        """Claim at once what has no condition to wait for. Pass the result to `begin`."""
        decided = self._decided(tx, wanted, in_force)
        conditional = [each for each in decided if not each.skip and each.task.asks_before_claim]
        names = {each.task.name for each in conditional}
        lanes = {each.task.lane for each in conditional if each.task.lane}
        ready: list[Claim] = []
        waiting: list[Claim] = []
        for each in decided:
            (waiting if each.task.name in names or each.task.lane in lanes else ready).append(each)
        groups: dict[tuple[str | None, str], list[Claim]] = {}
        for each in claims.still_free(tx, waiting, claimant(self._engine)):
            lane = each.task.lane
            groups.setdefault((lane, "" if lane else each.task.name), []).append(each)
        return Claimed(self._request(tx, ready), list(groups.values()))

    def begin(self, claimed: Claimed) -> None:
        """Call after the commit."""
        supervisor = self._supervisor
        self.follow_up.note(claimed.runs)
        background = self._for_background(claimed.runs) if self._detaches else {}
        supervisor.supervise(run for run in claimed.runs if run.id not in background)
        if sent := list(background.values()):
            supervisor.start_sending(sent, send_to_background(supervisor, sent))
        for group in claimed.pending:
            self.pending_groups += 1
            supervisor.start(self._claim_after_conditions(group))

    def adopt_after_conditions(self, run: Run) -> Steps[None]:
        """A run that another host left. If they say no here, it waits for that host."""
        if not (yield from ask_conditions(self._supervisor.child_calls, run)):
            yield from self._commit(lambda tx: adopt_if_still_left(self._supervisor, tx, run))

    def note_rejected(self, item: Claim | Run | str, cause: str) -> None:
        name = item.task.name if isinstance(item, Claim) else getattr(item, "name", item)
        self._supervisor.note_failure(StoreError(f"{name} cannot be recorded: {cause}"))

    def _request(self, tx: Transaction, wanted: Sequence[Claim]) -> list[Run]:
        turns, me = self._supervisor.turns, claimant(self._engine)
        return separately(tx, wanted, lambda some: request_runs(tx, turns, some, me))

    def _for_background(self, written: Sequence[Run]) -> dict[int, Run]:
        tasks, me = self._engine.tasks, self._supervisor.writer.supervisor
        own = [(tasks.find(r.name), r) for r in written if r.is_live and r.supervisor == me]
        # A lane stays together, so it goes to the background only as a whole.
        foreground_lanes = {task.lane for task, _ in own if task.lane and not task.in_background}
        return {
            run.id: run
            for task, run in own
            if task.in_background and task.lane not in foreground_lanes
            # Nobody waits for a queued job anyway, unless its lane does.
            if task.lane or not run.is_job
        }

    def _decided(
        self, tx: Transaction, wanted: Sequence[Claim], in_force: Sequence[Switch]
    ) -> list[Claim]:
        environment = self._engine.settings.environment
        # An interrupt ends sub-minute loops, and does not apply to a tick that began after it.
        applying = [switch for switch in in_force if switch.kind != "interrupted"]
        # Another release may have renamed a task while its claim waited.
        tasks = self._engine.tasks.with_current_names([each.task for each in wanted])
        return [
            each._replace(task=task, skip=each.skip or decide(task, environment, applying, tx.now))
            for each, task in zip(wanted, tasks, strict=True)
        ]

    def _claim_after_conditions(self, group: list[Claim]) -> Steps[None]:
        try:
            answered = []
            for each in group:
                skip: Skip | None = each.skip
                if not skip and each.task.asks_before_claim:
                    skip = yield from ask_conditions(self._supervisor.child_calls, each.as_run)
                answered.append(each._replace(skip=skip))
            yield from self._commit(
                lambda tx: self._request(tx, self._decided(tx, answered, switches.active(tx)))
            )
        finally:
            self.pending_groups -= 1

    def _commit(self, work: Callable[[Transaction], list[Run]]) -> Steps[None]:
        """It tries until the minute ends. After that, the next tick starts these slots late."""
        clock, supervisor = self._engine.clock, self._supervisor
        minute = minute_of(clock.now())
        while not supervisor.is_shutting_down:
            try:
                self.begin(Claimed(write_isolating(self._engine.store, work, self.note_rejected)))
                return
            except StoreError as error:
                if minute_of(clock.now()) != minute or not may_pass(error):
                    raise
                supervisor.find_own_runs()
            yield from pause(clock, _RETRY_SECONDS)
