from collections.abc import Callable

import click

from scheduler_core.cli.options import json_option, number_option, pass_engine
from scheduler_core.cli.printing import describe_offers, outcome, print_json, print_table, when
from scheduler_core.cli.progress_bar import ProgressBar
from scheduler_core.definition.parameters.values import describe_params
from scheduler_core.diagnosis.answers import run_slot_command
from scheduler_core.engine import Engine
from scheduler_core.status.as_json import backfill_json, backfill_slot_json
from scheduler_core.status.backfills import (
    FAILED,
    BackfillStatus,
    SlotStatus,
    backfill_slots,
    find_backfill,
    list_backfills,
)
from scheduler_core.status.dependencies import offers
from scheduler_core.store.models import Progress

_POLL_SECONDS = 0.5


@click.command()
@click.argument("number", type=click.IntRange(1), required=False)
@click.option("--follow", is_flag=True, help="Show its progress until it ends.")
@number_option("--limit", 20, 1, 1000, "How many to list.")
@json_option
@pass_engine
def backfills(engine: Engine, number: int | None, follow: bool, limit: int, as_json: bool) -> None:
    """List the backfills, or show how far backfill NUMBER is and which slots failed.

    With --follow, it exits 1 if a slot failed or the backfill was cancelled.
    """
    zone = engine.settings.zone
    if follow and (number is None or as_json):
        raise click.UsageError("--follow takes the NUMBER of a backfill, and not --json.")
    if number and follow:
        follow_backfill(engine, number, click.echo)
    elif number and as_json:
        status = find_backfill(engine, number)
        slots = [backfill_slot_json(each, zone) for each in backfill_slots(engine, status.backfill)]
        print_json([backfill_json(status, zone) | {"slots": slots}])
    elif number:
        click.echo("\n".join(_report(engine, find_backfill(engine, number))))
    elif as_json:
        print_json(backfill_json(each, zone) for each in list_backfills(engine, limit))
    else:
        rows = [
            (str(b.id), b.task, when(b.first_slot, zone), when(b.last_slot, zone), _state(status))
            for status in list_backfills(engine, limit)
            for b in [status.backfill]
        ]
        print_table(("Backfill", "Task", "From", "To", "State"), rows, "There is no backfill.")


def follow_backfill(engine: Engine, number: int, write: Callable[[str], None]) -> None:
    """Ctrl-C ends only the watching."""
    told = None
    with ProgressBar() as bar:
        while not (status := find_backfill(engine, number)).backfill.ended_at:
            if told != (told := (status.tally, status.waiting_for)) and not bar.is_shown:
                write(_state(status))
            bar.show(Progress(status.done, status.total, _doing(engine, status)))
            engine.clock.sleep(_POLL_SECONDS)
    write("\n".join(_report(engine, status)))
    if status.state != "succeeded":
        raise SystemExit(1)


def _state(status: BackfillStatus) -> str:
    waits = f"; it waits for {status.waiting_for}" if status.waiting_for else ""
    state = status.backfill.reason or ("finished" if status.backfill.ended_at else status.state)
    return f"{state}, {status.done:,} of {status.total:,} done ({status.tally}){waits}"


def _doing(engine: Engine, status: BackfillStatus) -> str:
    if status.waiting_for or not status.live:
        return f"waits for {status.waiting_for or 'the next tick'}"
    run = status.live[0]
    slot = when(run.asked_slot, engine.settings.zone)
    return f"{slot} ({run.reported})" if run.reported else slot


def _report(engine: Engine, status: BackfillStatus) -> list[str]:
    backfill, zone = status.backfill, engine.settings.zone
    span = f"{when(backfill.first_slot, zone)} to {when(backfill.last_slot, zone)}"
    params = f", with {describe_params(backfill.params)}" if backfill.params else ""
    lines = [
        f"Backfill {backfill.id} of {backfill.task}, {span}{params}, by {backfill.requested_by}:",
        f"  {_state(status)}",
        *(f"  {when(r.asked_slot, zone)}  {outcome(r)}; run {r.id}" for r in status.live),
    ]
    if status.failed:
        lines.append("These slots did not succeed:")
        lines += [
            _failure(engine, status, each) for each in backfill_slots(engine, backfill, FAILED)
        ]
    if backfill.ended_at:
        found = offers(engine, backfill.task, (backfill.first_slot, backfill.last_slot))
        lines += describe_offers(found, zone)
    return lines


def _failure(engine: Engine, status: BackfillStatus, each: SlotStatus) -> str:
    zone, run = engine.settings.zone, each.run
    where = f" on {each.slot.scope}" if each.slot.scope else ""
    line = f"  {when(each.slot.slot, zone)}{where}  "
    line += f"{outcome(run)}; run {run.id}" if run else each.slot.status.replace("_", " ")
    if each.made_up_by:
        return f"{line}; made up by run {each.made_up_by.id}"
    if each.slot.status == "blocked" or each.slot.scope not in ("", engine.settings.host):
        return line
    return f"{line}\n    {run_slot_command(status.backfill.task, each.slot.slot, zone, run)}"
