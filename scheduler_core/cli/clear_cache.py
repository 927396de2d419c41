import click

from scheduler_core.actions.locks import clear_locks, second_copy_warning
from scheduler_core.cli.options import actor, pass_engine
from scheduler_core.cli.printing import warn
from scheduler_core.engine import Engine


@click.command("clear-cache")
@click.argument("name", required=False)
@click.option("--force", is_flag=True, help="Also free a lock whose run is still alive.")
@pass_engine
def clear_cache(engine: Engine, name: str | None, force: bool) -> None:
    """Free the overlap lock of the task NAME, or all locks.

    Ticks free the locks of dead runs by themselves, so this is seldom needed. Exits 1 if a lock
    was kept because its run is alive.
    """
    cleared, kept = clear_locks(engine, actor(), name=name, despite="alive" if force else "silent")
    for lock in cleared:
        click.echo(f"Freed the lock of {lock.run.name}, held by run {lock.run.id}.")
        if warning := second_copy_warning(lock.run):
            warn(f"Warning: {warning}")
    for lock in kept:
        warn(
            f"Kept the lock of {lock.run.name}: run {lock.run.id} on {lock.run.host} is alive. "
            "Stop it with `flask schedule stop`, or pass --force to let a second run start."
        )
    if kept:
        raise SystemExit(1)
    if not cleared:
        click.echo("No lock is held.")
