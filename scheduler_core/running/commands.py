"""Finding the Flask CLI command that a `command` task names."""

from collections.abc import Sequence

import click
from flask import Flask
from flask.cli import ScriptInfo
from flask.cli import cli as flask_cli


def script_info(app: Flask) -> ScriptInfo:
    return ScriptInfo(create_app=lambda: app, set_debug_flag=False)


def top_command(app: Flask, name: str) -> click.Command | None:
    context = click.Context(app.cli, obj=script_info(app))
    # Built-in commands such as `routes`, and those of plugins, are not in app.cli.
    if found := app.cli.get_command(context, name):
        return found
    flask_cli._load_plugin_commands()
    return flask_cli.commands.get(name)


def command_error(app: Flask, arguments: Sequence[str]) -> str | None:
    """Why `flask *arguments` would find no command, if so."""
    parent: click.Group = app.cli
    for depth, name in enumerate(arguments):
        context = click.Context(parent, obj=script_info(app))
        command = parent.get_command(context, name) if depth else top_command(app, name)
        if command is None:
            from difflib import get_close_matches

            close = get_close_matches(name, parent.list_commands(context), n=1)
            hint = f"did you mean {close[0]!r}?" if close else "`flask --help` lists the commands"
            return f"there is no command {' '.join(arguments[: depth + 1])!r}: {hint}"
        following = arguments[depth + 1 : depth + 2]
        if not isinstance(command, click.Group) or not following or following[0].startswith("-"):
            break
        if any(isinstance(parameter, click.Argument) for parameter in command.params):
            break
        parent = command
    return None
