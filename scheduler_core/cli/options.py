"""What the commands have in common: the engine, who is asking, and kinds of option."""

import os
import threading
from collections.abc import Callable, Sequence
from datetime import datetime
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

import click

from scheduler_core.cli import ENGINE_KEY
from scheduler_core.engine import Engine
from scheduler_core.store.models import Actor
from scheduler_core.system.processes import user_name
from scheduler_core.timing.durations import parse_duration
from scheduler_core.timing.instants import Period, parse_period
from scheduler_core.timing.zones import find_zone

P = ParamSpec("P")
T = TypeVar("T")
_SECONDS_TO_EXIT = 2

_Decorator = Callable[[Callable[..., None]], Callable[..., None]]

json_option = click.option("--json", "as_json", is_flag=True, help="Print a JSON array.")
param_option = click.option(
    "--param",
    "pairs",
    multiple=True,
    metavar="NAME=VALUE",
    help="Set one of the task's parameters.",
)


def number_option(name: str, default: int, least: int, most: int, meaning: str) -> _Decorator:
    kind = click.IntRange(least, most)
    return click.option(name, type=kind, default=default, show_default=True, help=meaning)


def pass_engine(command: Callable[Concatenate[Engine, P], T]) -> Callable[P, T]:
    @wraps(command)
    def with_engine(*args: P.args, **kwargs: P.kwargs) -> T:
        engine, code = click.get_current_context().meta[ENGINE_KEY](), 1
        try:
            result, code = command(engine, *args, **kwargs), 0
        except SystemExit as request:
            code = request.code if isinstance(request.code, int) else 1
            raise
        finally:
            if engine.flask_command.only_schedules and engine.hung_defines():
                # Python would wait for ever for a thread that such a function has left behind.
                last_resort = threading.Timer(_SECONDS_TO_EXIT, os._exit, [code])
                last_resort.daemon = True
                last_resort.start()
        return result

    return with_engine


def actor() -> Actor:
    user = user_name(os.getuid()).replace("#", "uid ")
    return Actor(os.environ.get("SUDO_USER") or user, "cli")


def params_for(engine: Engine, name: str, pairs: Sequence[str]) -> dict[str, Any]:
    """What the `--param` options give to this task."""
    if not pairs or (task := engine.tasks.find(name)).error:
        return {}
    from scheduler_core.definition.parameters.values import params_from_pairs

    # It is not quoted, as it may be a secret that lacks its name.
    if not all("=" in pair for pair in pairs):
        raise click.BadParameter("write it as NAME=VALUE", param_hint="--param")
    return params_from_pairs(task, (pair.partition("=")[::2] for pair in pairs))


def instant_option(engine: Engine, option: str, text: str) -> datetime:
    return period_option(engine, option, text).first


def period_option(engine: Engine, option: str, text: str) -> Period:
    try:
        return parse_period(text, engine.settings.zone, engine.clock.now())
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint=option) from None


class Parsed(click.ParamType):  # type: ignore[type-arg]  # generic only from click 8.4
    """An option read by one of our parsers, whose ValueError names the cause."""

    def __init__(self, name: str, parse: Callable[[Any], object]) -> None:
        self.name = name
        self._parse = parse

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return self._parse(value)
        except ValueError as error:
            self.fail(str(error), param, ctx)


DURATION = Parsed("duration", parse_duration)
ZONE = Parsed("zone", find_zone)
