import click

from scheduler_core.actions import one_offs
from scheduler_core.cli.options import actor, json_option, param_option, params_for, pass_engine
from scheduler_core.cli.printing import print_json, when
from scheduler_core.engine import Engine
from scheduler_core.status.as_json import one_off_json
from scheduler_core.timing.instants import parse_coming


@click.command("run-later")
@click.argument("name")
@click.option("--at", required=True, metavar="TIME", help='Such as "2027-03-14 09:30" or "in 3d".')
@param_option
@click.option("--key", help="Replaces the waiting request with this key, and cancels it later.")
@json_option
@pass_engine
def run_later(
    engine: Engine, name: str, at: str, pairs: tuple[str, ...], key: str | None, as_json: bool
) -> None:
    """Ask for one run of the task NAME, which the first tick from that time on starts."""
    zone = engine.settings.zone
    try:
        due_at = parse_coming(at, zone, engine.clock.now())
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--at") from None
    added = one_offs.run_later(engine, name, due_at, params_for(engine, name, pairs), key, actor())
    if as_json:
        print_json([one_off_json(added, zone)])
    else:
        at = when(added.due_at, zone)
        at = at if added.due_at > added.asked_at else f"the next tick, since {at} has passed"
        click.echo(f"Request {added.id} runs {added.task} at {at}.")
