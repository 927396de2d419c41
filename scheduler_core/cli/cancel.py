import click

from scheduler_core.actions.backfill import cancel_backfill
from scheduler_core.actions.one_offs import cancel_id, cancel_key
from scheduler_core.cli.options import actor, pass_engine
from scheduler_core.cli.printing import when
from scheduler_core.engine import Engine
from scheduler_core.text import counted

_ID = click.IntRange(1, 2**63 - 1)


@click.command()
@click.argument("key", required=False)
@click.option("--request", type=_ID, metavar="NUMBER", help="A one-off run, as `waiting` lists it.")
@click.option("--backfill", type=_ID, metavar="NUMBER", help="A backfill. A live run goes on.")
@pass_engine
def cancel(engine: Engine, key: str | None, request: int | None, backfill: int | None) -> None:
    """Withdraw the one-off run that has this KEY, or another request or a backfill.

    Exits 1 if nothing was waiting.
    """
    if sum(each is not None for each in (key, request, backfill)) != 1:
        raise click.UsageError("Give one of KEY, --request and --backfill.")
    if backfill:
        count = cancel_backfill(engine, backfill, actor())
        click.echo(f"Backfill {backfill} is cancelled, and {counted(count, 'slot')} will not run.")
        return
    found = cancel_id(engine, request, actor()) if request else cancel_key(engine, key, actor())
    if found is None:
        hint = f" For request {key}, write --request {key}." if key and key.isdecimal() else ""
        raise click.ClickException(f"No such request is waiting. It may have started.{hint}")
    click.echo(
        f"The run of {found.task} at {when(found.due_at, engine.settings.zone)} is cancelled."
    )
