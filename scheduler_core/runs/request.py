"""The one way to ask for a run: a stored request, which is taken at once if it can start."""

from collections.abc import Sequence

from scheduler_core.engine import Engine
from scheduler_core.reasons import Cause
from scheduler_core.runner.turns import Turns
from scheduler_core.store import backfills, claims, one_offs
from scheduler_core.store.claims import Claim, Claimant
from scheduler_core.store.models import Ending, Run
from scheduler_core.store.transaction import Transaction
from scheduler_core.system.processes import this_process


def claimant(engine: Engine, *, uses_queue: bool = True) -> Claimant:
    has_queue = uses_queue and engine.settings.queue is not None
    return Claimant(engine.settings.host, this_process(), engine.clock.now(), has_queue)


def request_runs(tx: Transaction, turns: Turns, wanted: Sequence[Claim], by: Claimant) -> list[Run]:
    """Returns each row that it wrote. Give them to the supervisor after the commit."""
    added, superseded = claims.claim(tx, wanted, by)
    endings = [
        Ending(run, Cause.superseded.outcome(what=run.waiting_for), by.now) for run in superseded
    ]
    if deferred := [run for run in added if run.is_deferred and run.is_live]:
        one_offs.follow_runs(tx, deferred)
        backfills.follow_runs(tx, deferred)
    skipped = [run for run in added if not run.is_live]
    # Somebody who asks for a test-run is told at once that it was skipped.
    turns.finisher.note_owed(tx, [run for run in skipped if not run.is_test_run])
    missed = turns.finisher.finish(tx, endings)
    return [*missed, *turns.decide(tx, [run for run in added if run.is_live]), *skipped]
