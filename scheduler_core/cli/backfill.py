import click

from scheduler_core.actions.backfill import Preview, Range, preview_backfill, start_backfill
from scheduler_core.cli.backfills import follow_backfill
from scheduler_core.cli.options import (
    actor,
    json_option,
    param_option,
    params_for,
    pass_engine,
    period_option,
)
from scheduler_core.cli.printing import print_json, print_table, warn, when
from scheduler_core.engine import Engine
from scheduler_core.status.as_json import slot_record_json
from scheduler_core.store.models import SLOT_STATES
from scheduler_core.text import counted


@click.command()
@click.argument("name")
@click.option("--from", "first", required=True, metavar="TIME", help="The start of the range.")
@click.option("--to", "last", required=True, metavar="TIME", help="Its end; a date is a whole day.")
@click.option("--all", "repeats", is_flag=True, help="Also run the slots that have succeeded.")
@param_option
@click.option("--dry-run", is_flag=True, help="List the slots, and queue nothing.")
@click.option("--follow", is_flag=True, help="Stay and show the progress until it ends.")
@json_option
@pass_engine
def backfill(
    engine: Engine,
    name: str,
    first: str,
    last: str,
    repeats: bool,
    pairs: tuple[str, ...],
    dry_run: bool,
    follow: bool,
    as_json: bool,
) -> None:
    """Queue the past slots of the task NAME that have no success.

    Both ends of the range are included. Ticks run the slots oldest first, one at a time, so this
    command can end. `flask schedule backfills` shows how far they are.
    """
    ends = period_option(engine, "--from", first).first, period_option(engine, "--to", last).last
    wanted = Range(name, *ends, repeats, params_for(engine, name, pairs))
    found = preview_backfill(engine, wanted) if dry_run else start_backfill(engine, wanted, actor())
    zone, queued = engine.settings.zone, found.backfill
    if as_json:
        added = {"backfill": queued and queued.id}
        print_json(slot_record_json(each, zone) | added for each in found.slots)
    elif found.slots:
        rows = [
            (
                when(each.slot, zone),
                " on ".join(filter(None, (SLOT_STATES[each.state], each.scope))),
            )
            for each in found.slots
        ]
        print_table(("Slot", "So far"), rows)
    (warn if as_json else click.echo)(_summary(found))
    if follow and queued:
        follow_backfill(engine, queued.id, warn if as_json else click.echo)


def _summary(found: Preview) -> str:
    left_out = f" Left out: {found.left_out_words}." if found.left_out else ""
    count = counted(len(found.slots), "slot")
    if found.backfill:
        number = found.backfill.id
        return (
            f"Backfill {number} has queued {count} of {found.task.name}.{left_out} "
            f"To watch it: flask schedule backfills {number} --follow"
        )
    if found.slots:
        return f"This would queue {count} of {found.task.name}.{left_out}"
    if found.left_out:
        return f"No slot of {found.task.name} needs a run.{left_out}"
    return f"{found.task.name} has had no slot in that range."
