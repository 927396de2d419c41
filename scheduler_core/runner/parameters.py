"""Giving a run's parameters to its function or its command, as values and not as text."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import click

from scheduler_core.definition.task import Task


def with_arguments(task: Task, values: Mapping[str, Any]) -> Task:
    """For a function. The values replace what the definition passes."""
    args, kwargs = list(task.args), dict(task.kwargs)
    positions = {each.name: each.position for each in task.parameters}
    for name, value in values.items():
        if (position := positions[name]) is None:
            kwargs[name] = value
        else:
            args[position] = value
    return task._replace(args=tuple(args), kwargs=kwargs)


@contextmanager
def as_if_typed(command: click.Command, values: Mapping[str, Any]) -> Iterator[None]:
    """Have the command's parser find these values. click then converts and checks them.

    More words on its line could neither turn a flag off nor replace an argument or a list.
    """
    make_parser = click.Command.make_parser

    # A lazy group makes a new command object each time, so the class is changed.
    def make_parser_with_values(self: click.Command, ctx: click.Context) -> Any:
        parser: Any = make_parser(self, ctx)
        if self.name == command.name and values.keys() <= {each.name for each in self.params}:
            click.Command.make_parser = make_parser  # type: ignore[method-assign]
            parse_args = parser.parse_args

            def parse_and_add(args: list[str]) -> Any:
                found, rest, order = parse_args(args)
                return {**found, **values}, rest, order

            parser.parse_args = parse_and_add
        return parser

    shows_help, command.no_args_is_help = command.no_args_is_help, False
    click.Command.make_parser = make_parser_with_values  # type: ignore[method-assign]
    try:
        yield
    finally:
        click.Command.make_parser = make_parser  # type: ignore[method-assign]
        command.no_args_is_help = shows_help
