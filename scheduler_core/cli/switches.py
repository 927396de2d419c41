"""`disable`, `enable`, `pause`, `resume`, `down` and `up`, made from the table of verbs."""

from functools import partial
from typing import Any

import click

from scheduler_core.actions.switches import TURNS_OFF, VERBS, Verb, turn_off, turn_on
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
    callback = partial(_turn_on if verb.turns_on else _turn_off, verb)
    return click.Command(verb.word, callback=callback, params=params, help=verb.help)


@pass_engine
def _turn_on(engine: Engine, /, verb: Verb, **options: Any) -> None:
    switch = turn_on(engine, verb.kind, actor(), **options)
    undo = f"`flask schedule {TURNS_OFF[verb.kind].word}`"
    end = when(switch.ends_at, engine.settings.zone) if switch.ends_at else undo
    click.echo(verb.done.format(name=switch.task, until=f" until {end}"))


@pass_engine
def _turn_off(engine: Engine, verb: Verb, name: str | None = None) -> None:
    was_on = turn_off(engine, verb.kind, actor(), name=name)
    click.echo((verb.done if was_on else verb.unchanged).format(name=name))


# The group looks each command up here, by its name.
globals().update({word: _command(verb) for word, verb in VERBS.items()})
