"""A command's options as a mapping, as Laravel takes them: `{"--days": 7, "--force": False}`."""

from collections.abc import Mapping
from typing import Any

import click

from scheduler_core.definition.arguments import word_of


def options_as_written(options: Mapping[Any, Any]) -> tuple[str, ...]:
    """For the task's name, which has to be the same in a process that cannot load the command."""
    return tuple(
        str(key) if value is True else f"{key}={','.join(_texts(value, key))}"
        for key, value in options.items()
        if value is not None and value is not False
    )


def options_as_arguments(options: Mapping[Any, Any], command: click.Command) -> tuple[str, ...]:
    """The words that give the command these values. Raises ValueError."""
    words: list[str] = []
    positional: dict[click.Parameter, list[str]] = {}
    for key, value in options.items():
        if not isinstance(key, str) or not key.strip("- "):
            raise ValueError(f'the key {key!r} is not an option; write one such as "--days"')
        parameter = find_parameter(command, key.strip())
        if value is None:
            continue
        if isinstance(parameter, click.Option):
            words += _option(parameter, key.strip(), value)
        else:
            positional[parameter] = _texts(value, key)
    in_order = [each for each in command.params if isinstance(each, click.Argument)]
    if left_out := [each for each in in_order[: len(positional)] if each not in positional]:
        raise ValueError(
            f"the argument {left_out[0].name!r} comes first; give it in the mapping too"
        )
    values = [word for each in in_order for word in positional.get(each, ())]
    return (*words, *(["--"] if any(word.startswith("-") for word in values) else []), *values)


def find_parameter(command: click.Command, key: str) -> click.Parameter:
    for parameter in command.params:
        names = (*parameter.opts, *parameter.secondary_opts)
        if key in (*names, parameter.name) or f"--{key.replace('_', '-')}" in names:
            return parameter
    known = ", ".join(parameter.opts[0] for parameter in command.params) or "none"
    raise ValueError(f"the command {command.name!r} has no option {key!r}; it has {known}")


def _option(option: click.Option, key: str, value: Any) -> list[str]:
    names = (*option.opts, *option.secondary_opts)
    typed = key if key.startswith("-") else f"--{key.replace('_', '-')}"
    name = typed if typed in names else max(option.opts, key=len)
    if option.count:
        if not isinstance(value, int) or value < 0:
            raise ValueError(f"{name} counts how often it is given; give it a whole number")
        return [name] * value
    if option.is_flag:
        return _flag(option, name, value, by_name=typed not in names)
    if isinstance(value, bool) and not isinstance(option.type, click.types.BoolParamType):
        raise ValueError(f"{name} takes a value, not True or False; give None to leave it out")
    if _is_list(value) and not option.multiple and option.nargs == 1:
        raise ValueError(f"{name} takes one value, and is given a list")
    words = []
    for each in value if option.multiple and _is_list(value) else [value]:
        texts = _texts(each, name)
        if len(texts) != option.nargs:
            raise ValueError(f"{name} takes {option.nargs} at a time, and is given {len(texts)}")
        # In one word, a value that begins with a dash stays a value.
        is_joined = name.startswith("--") and len(texts) == 1
        words += [f"{name}={texts[0]}"] if is_joined else [name, *texts]
    return words


def _flag(option: click.Option, name: str, value: object, *, by_name: bool) -> list[str]:
    if not isinstance(value, int) or value not in (0, 1):
        raise ValueError(f"{name} is a flag; give it True or False")
    if by_name and option.flag_value is not True and not option.secondary_opts:
        raise ValueError(f"{name} sets {option.name!r} its own way; use {name!r} as the key")
    if value:
        return [name]
    if opposites := option.opts if name in option.secondary_opts else option.secondary_opts:
        return [max(opposites, key=len)]
    if option.default is True and option.flag_value is not False:
        raise ValueError(f"{name} is on by default, and the command has no option that ends that")
    return []


def _texts(value: Any, key: str) -> list[str]:
    if _is_list(value):
        return [text for each in value for text in _texts(each, key)]
    return [
        str(value).lower() if isinstance(value, bool) else word_of(value, f"the value of {key}")
    ]


def _is_list(value: object) -> bool:
    return isinstance(value, list | tuple)
