"""How many alerts have not been sent yet."""

from scheduler_core.engine import Engine
from scheduler_core.status.tasks import Snapshot
from scheduler_core.store import outbox


def snapshot_and_waiting_alerts(engine: Engine) -> tuple[Snapshot, int]:
    with engine.store.read() as tx:
        return Snapshot.read(engine, tx), sum(backlog.size for backlog in outbox.backlogs(tx))
