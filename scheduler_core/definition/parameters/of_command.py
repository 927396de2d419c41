"""The parameters of a command, from its click options and arguments."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime
from enum import Enum
from typing import Any

import click
from click import types

from scheduler_core.definition.command_options import find_parameter
from scheduler_core.definition.masking import looks_secret, secret_options
from scheduler_core.definition.parameter_types import (
    BY_CLASS,
    UNTYPED,
    Parameter,
    ValueType,
    as_json,
    as_text,
    one_of,
    plain_name,
)

_CLASSES = {types.BoolParamType: bool, types.IntParamType: int, types.FloatParamType: float}
_CLICK_TYPES: dict[str, Any] = {"flag": click.BOOL, "integer": click.INT, "number": click.FLOAT}
_CLICK_TYPES |= {"date": click.DateTime(), "datetime": click.DateTime(["%Y-%m-%dT%H:%M:%S"])}
# The text is checked where the command runs. To check it here would open a file on this host.
_FILES = (click.File, click.Path)
_PLAIN = (str, int, float, date, Enum, list, tuple)


def command_parameters(
    names: Sequence[str], command: click.Command, words: Sequence[str]
) -> list[Parameter]:
    """`words` are what the definition passes to the command. Raises ValueError."""
    context = click.Context(command, resilient_parsing=True, **command.context_settings)
    passed = command.make_parser(context).parse_args(list(words))[0]
    hidden = secret_options(command)
    return [_parameter(context, find_parameter(command, name), passed, hidden) for name in names]


def unseen_parameters(names: Sequence[str], hidden: Collection[str]) -> list[Parameter]:
    """For a command of the app's launcher that no tick has described. Its run checks the values."""
    secret = {*map(plain_name, hidden)}
    return [
        Parameter(name, UNTYPED, is_hidden=name in secret or looks_secret(name))
        for name in map(plain_name, names)
    ]


def describe_for_stand_in(parameter: Parameter) -> list[Any]:
    """As JSON has it. A tick leaves this for the processes that cannot see the launcher."""
    kind, _, _, choices = parameter.type
    aliases = [*parameter.aliases]
    return [kind, [*choices], aliases, parameter.is_list, parameter.is_hidden, parameter.help]


def stand_in(described: Mapping[str, list[Any]], names: Sequence[str]) -> click.Command | None:
    """A command with options of the same types. None unless it has all these names."""
    options, known = list[click.Parameter](), set(described)
    for name, (kind, choices, aliases, is_list, is_hidden, help_text) in described.items():
        known.update(aliases)
        declared = [name, *(f"--{each.replace('_', '-')}" for each in aliases or [name])]
        as_click = click.Choice(choices) if kind == "choice" else _CLICK_TYPES.get(kind)
        settings = {"multiple": is_list, "hide_input": is_hidden, "help": help_text}
        options.append(click.Option(declared, type=as_click, **settings))
    return click.Command(None, params=options) if known >= {*map(plain_name, names)} else None


def _parameter(
    context: click.Context, option: Any, passed: dict[str, Any], hidden: Collection[str]
) -> Parameter:
    if option.nargs > 1:
        raise ValueError(f"{option.opts[0]} takes {option.nargs} values at a time, and not one")
    # Such as --upper and --lower, which set one value.
    siblings: list[Any] = [each for each in context.command.params if each.name == option.name]
    is_flag = getattr(option, "is_bool_flag", False)
    is_switch = getattr(option, "is_flag", False) and not is_flag
    value_type = one_of(each.flag_value for each in siblings) if is_switch else _type_of(option)
    default = passed.get(option.name)
    if not isinstance(default, _PLAIN) or default == () or _is_unset(default):
        default = None if is_switch else option.default
        default = False if is_flag and _is_unset(default) else default
        # Where the command runs, these may give it another.
        default = None if option.envvar or context.default_map else default
    has_default = not (default is None or _is_unset(default))
    is_hidden = option.name in hidden
    parameter = Parameter(
        name=option.name,
        type=value_type,
        is_required=bool(option.required or getattr(option, "prompt", None))
        and not (has_default or option.envvar or context.default_map or context.auto_envvar_prefix),
        is_list=option.multiple or option.nargs < 0,
        is_hidden=is_hidden,
        help=getattr(option, "help", None),
        aliases=() if is_switch else tuple(map(plain_name, option.opts)),
    )
    if has_default and isinstance(default, _PLAIN) and not is_hidden:
        with suppress(LookupError, TypeError, ValueError, click.BadParameter):
            parameter = parameter._replace(default=as_json(parameter.read(default)))
    if is_switch or isinstance(option.type, _FILES):
        return parameter
    return parameter._replace(check=lambda value: option.type.convert(value, option, context))


def _is_unset(value: object) -> bool:
    """From click 8.3 on, a sentinel stands for no value."""
    return type(value).__name__ == "Sentinel"


def _type_of(option: click.Parameter) -> ValueType:
    kind = option.type
    if isinstance(kind, click.Choice):
        return _choice(kind)
    if isinstance(kind, click.DateTime):
        return _date(kind)
    known = (plain for base, plain in _CLASSES.items() if isinstance(kind, base))
    if plain := next(known, None):
        return BY_CLASS[plain]
    if isinstance(kind, types.StringParamType):
        return BY_CLASS[str]
    # The app's own type expects what a shell would give it.
    return ValueType("text", "text", as_text)


def _choice(kind: Any) -> ValueType:
    """click goes by an Enum's names, and may ignore case."""
    names = one_of(each.name if isinstance(each, Enum) else str(each) for each in kind.choices)
    folded = {} if kind.case_sensitive else {each.casefold(): each for each in names.choices}

    def read(value: Any) -> Any:
        text = value.name if isinstance(value, Enum) else as_text(value)
        return names.read(folded.get(text.strip().casefold(), text))

    return names._replace(read=read)


def _date(kind: Any) -> ValueType:
    """Either in one of the command's formats, or as a form sends it."""
    iso = BY_CLASS[datetime]
    has_time = [any(code in each for code in ("%H", "%I")) for each in kind.formats]

    def read(value: Any) -> Any:
        with suppress(click.BadParameter, TypeError):
            return kind.convert(value, None, None)
        return iso.read(value)

    return (iso if all(has_time) else BY_CLASS[date])._replace(read=read)
