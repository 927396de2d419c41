"""How far backfills are, and which of their slots failed."""

from collections.abc import Sequence
from typing import NamedTuple

from scheduler_core.engine import Engine
from scheduler_core.runner.liveness import with_liveness
from scheduler_core.status.requests import Obstacles
from scheduler_core.store import backfills, plans, runs, task_past
from scheduler_core.store.models import Backfill, BackfillSlot, Run
from scheduler_core.store.transaction import Transaction

# The statuses of a slot that is over and has not done its work, although nobody meant that.
FAILED = ("failed", "timed_out", "lost", "stopped", "missed", "blocked")
_WORDS = {"live": "running", "not_needed": "not needed", "blocked": "blocked by a dependency"}
_ORDER = ("succeeded", "not_needed", *FAILED, "skipped", "cancelled", "live", "waiting")


class BackfillStatus(NamedTuple):
    backfill: Backfill
    # How many slots have each status.
    counts: dict[str, int]
    # One, or one on each server.
    live: list[Run]
    # Completes "It waits for", if something keeps it from going on.
    waiting_for: str | None

    @property
    def total(self) -> int:
        return sum(self.counts.values())

    @property
    def done(self) -> int:
        return self.total - sum(self.counts.get(s, 0) for s in (*backfills.UNFINISHED, "cancelled"))

    @property
    def failed(self) -> int:
        return sum(self.counts.get(status, 0) for status in FAILED)

    @property
    def state(self) -> str:
        """One of queued, running, succeeded, failed and cancelled."""
        if not self.backfill.ended_at:
            return "running" if any(run.status == "running" for run in self.live) else "queued"
        return "cancelled" if self.backfill.cause else "failed" if self.failed else "succeeded"

    @property
    def tally(self) -> str:
        """Such as "2 succeeded, 1 failed"."""
        is_started = any(run.started_at for run in self.live)
        counts = dict(self.counts)
        if not is_started:
            counts["waiting"] = counts.get("waiting", 0) + counts.pop("live", 0)
        found = (status for status in _ORDER if counts.get(status))
        return ", ".join(f"{counts[s]:,} {_WORDS.get(s, s.replace('_', ' '))}" for s in found)


class SlotStatus(NamedTuple):
    slot: BackfillSlot
    # None if it has had none, or if that has been pruned.
    run: Run | None
    # A later run that succeeded for a slot that did not here.
    made_up_by: Run | None


def find_backfill(engine: Engine, backfill_id: int) -> BackfillStatus:
    engine.load_tasks()
    with engine.store.read() as tx:
        return _statuses(engine, tx, [backfills.require(tx, backfill_id)])[0]


def list_backfills(
    engine: Engine, limit: int, name: str | None = None, *, ended_too: bool = True
) -> list[BackfillStatus]:
    """The unfinished ones, and then the newest."""
    engine.load_tasks()
    with engine.store.read() as tx:
        name = name and engine.tasks.current_name(name)
        unfinished = [each for each in backfills.unfinished(tx) if name in (None, each.task)]
        newest = backfills.newest(tx, limit, name) if ended_too else []
        ended = [each for each in newest if each.ended_at]
        return _statuses(engine, tx, [*unfinished, *ended][:limit])


def backfill_slots(
    engine: Engine, backfill: Backfill, statuses: Sequence[str] = (), limit: int | None = None
) -> list[SlotStatus]:
    """Oldest first."""
    with engine.store.read() as tx:
        slots = backfills.slots(tx, backfill.id, statuses, limit=limit)
        stored = runs.by_id(tx, (each.run_id for each in slots if each.run_id))
        undone = [each.slot for each in slots if each.status not in ("succeeded", "waiting")]
        task_id = plans.stored_task_ids(tx, [backfill.task]).get(backfill.task, 0)
        later = task_past.reruns(tx, task_id, undone[0], undone[-1]) if undone else []
    successes = {(run.asked_slot, run.scope): run for run in later if run.succeeded}
    found = []
    for each in slots:
        run, success = stored.get(each.run_id or 0), successes.get((each.slot, each.scope))
        is_later = success and success.id > (each.run_id or 0) and each.status != "succeeded"
        found.append(
            SlotStatus(each, run and with_liveness(run, tx.now), success if is_later else None)
        )
    return found


def _statuses(engine: Engine, tx: Transaction, found: Sequence[Backfill]) -> list[BackfillStatus]:
    if not found:
        return []
    counts, obstacles = backfills.counts(tx, [each.id for each in found]), Obstacles(engine, tx)
    live = runs.live_of_tasks(tx, (each.task for each in found if not each.ended_at))
    statuses = []
    for each in found:
        own = [run for run in live if (run.trigger, run.request_id) == ("backfill", each.id)]
        is_still = not each.ended_at and not any(run.started_at for run in own)
        waiting_for = obstacles.of(each.task, own[0] if own else None) if is_still else None
        own = [with_liveness(run, tx.now) for run in own]
        statuses.append(BackfillStatus(each, counts.get(each.id, {}), own, waiting_for))
    return statuses
