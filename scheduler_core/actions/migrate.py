"""Creating or upgrading the scheduler's tables."""

from scheduler_core.engine import Engine


def upgrade_schema(engine: Engine) -> None:
    with engine.store.read():
        pass  # the first transaction of a process does it
