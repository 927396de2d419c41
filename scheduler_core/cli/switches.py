"""`disable`, `enable`, `pause`, `resume`, `down` and `up`, made from the table of verbs."""

from functools import partial
from typing import Any

import click

from scheduler_core.actions.switch_verbs import TURNS_OFF, VERBS, Verb
from scheduler_core.actions.switches import describe_switch, set_switch
from scheduler_core.cli.options import DURATION, actor, pass_engine
from scheduler_core.cli.printing import when
from scheduler_core.engine import Engine


def _command(verb: Verb) -> click.Command:
    params: list[click.Parameter] = [click.Argument(["name"])] if verb.takes_name else []
    if verb.turns_on:
        ends = "End by itself after this long, such as 90m or 2h."
        params += [
            click.Option(["--for", "duration"], type=DURATION, help=ends),
            click.Option(["--reason"], help="Why; shown with every slot that is skipped."),
        ]
    return click.Command(verb.word, callback=partial(_set, verb), params=params, help=verb.help)


@pass_engine
def _set(engine: Engine, /, verb: Verb, **options: Any) -> None:
    switch, changed, replaced = set_switch(engine, verb, actor(), **options)
    end = f"`flask schedule {TURNS_OFF[verb.kind].word}`"
    if switch and switch.ends_at:
        end = when(switch.ends_at, engine.settings.zone)
    name = switch.task if switch else options.get("name")
    click.echo((verb.done if changed else verb.unchanged).format(name=name, until=f" until {end}"))
    if replaced:
        click.echo(f"This replaces a switch: {describe_switch(engine, replaced)}.")


# The group looks each command up here, by its name.
globals().update({word: _command(verb) for word, verb in VERBS.items()})
