"""The command that started this app, for starting it again: its words, directory and variables."""

import os
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import click
from flask import Flask
from flask.cli import FlaskGroup, ScriptInfo
from flask.cli import cli as flask_cli

from scheduler_core.system.command_line import (
    deploy_safe_words,
    split_options,
    split_script,
    without_command,
)
from scheduler_core.system.releases import deploy_safe_directory
from scheduler_core.system.start_directory import launchers_directory, servers_directory

_HOSTING_COMMANDS = ("child", "queue", "serve")


@dataclass(frozen=True)
class FlaskCommand:
    # Where the process began, whatever `os.chdir` did since.
    directory: Path
    # If a launcher (`flask`, or a script of the app's own) loaded the app: the interpreter and the
    # script, and the options before the command.
    program: tuple[str, ...] | None = None
    options: tuple[str, ...] = ()
    # The first words after them, such as "schedule run".
    command: tuple[str, ...] = ()
    # That of the launcher's group.
    context: click.Context | None = None

    @classmethod
    def of_this_process(cls) -> "FlaskCommand":
        """Call while the app is being loaded: later, in a request, the command line is unknown."""
        context = click.get_current_context(silent=True)
        while context and not isinstance(context.command, FlaskGroup):
            context = context.parent
        if context and (flask_command := cls._launched(context, _words_after_options(context))):
            return flask_command
        return cls(servers_directory(), context=context)

    def invoked(self, context: click.Context, command: Sequence[str]) -> "FlaskCommand":
        """What is known once a group calls `schedule`. It may have made the app long before."""
        is_same_launcher = self.context is context
        if is_same_launcher and self.command == tuple(command[:3]):
            return self
        if flask_command := self._launched(context, command):
            return flask_command
        if is_same_launcher or (isinstance(context.command, FlaskGroup) and not self.program):
            # A test runner calls it, so the command line is the test runner's own.
            return FlaskCommand(self.directory, context=context)
        return self

    @classmethod
    def _launched(cls, context: click.Context, command: Sequence[str]) -> "FlaskCommand | None":
        """None unless `command` is on this process's own command line."""
        script, words = split_script(sys.orig_argv[1:])
        if (options := without_command(words, command)) is None:
            return None
        modules = script[-1:] if script[-2:-1] == ["-m"] else []
        if (info := context.find_object(ScriptInfo)) and not info.create_app:
            named = info.app_import_path
            modules = [named.partition(":")[0]] if named else ["wsgi", "app"]
        values = [word for word in split_options(options) if word and word[0] not in "-/"]
        directory = launchers_directory(modules, values)
        program = (sys.executable, *script)
        return cls(directory, program, tuple(options), tuple(command[:3]), context)

    @property
    def only_schedules(self) -> bool:
        """Whether this process is one of our commands, and will run none of the app's work."""
        return self.command[:1] == ("schedule",) and self.command[:2][-1] not in _HOSTING_COMMANDS

    @property
    def supervises_jobs(self) -> bool:
        return self.command == ("schedule", "queue", "supervise")

    @property
    def has_own_launcher(self) -> bool:
        return bool(self.program and self.context and self.context.command is not flask_cli)

    @cached_property
    def deploy_safe_directory(self) -> Path:
        return deploy_safe_directory(self.directory)

    def environment(self, directory: Path) -> dict[str, str]:
        """For a new start there. A launcher loads .env and the app's own variables once more."""
        return {**(original_environment() if self.program else os.environ), "PWD": str(directory)}

    def arguments(self, app: Flask, configured_app: str | None) -> list[str]:
        """The arguments that come before `schedule ...`."""
        if self.program:
            return [*self.program, *self.options]
        return [sys.executable, "-m", "flask", "--app", configured_app or _locate(app)]

    def deploy_safe_arguments(self, app: Flask, configured_app: str | None) -> list[str]:
        """The same with absolute paths, for whichever release that directory leads to then."""
        return deploy_safe_words(self.arguments(app, configured_app), self.deploy_safe_directory)


def original_environment() -> dict[str, str]:
    """As this process was given it, before `flask` added .env and the app its own variables."""
    import psutil

    try:
        # setproctitle writes over the original.
        return dict(os.environ if "setproctitle" in sys.modules else psutil.Process().environ())
    except psutil.AccessDenied:
        return dict(os.environ)


def _words_after_options(context: click.Context) -> list[str]:
    """What this group was left with, by its own parser, which alone knows what takes a value."""
    words = _words_after_options(context.parent)[1:] if context.parent else sys.argv[1:]
    try:
        return list(context.command.make_parser(context).parse_args(words)[1])
    except click.UsageError:
        return []


def _locate(app: Flask) -> str:
    """The value for `--app` of an application that a web server or a worker imported."""
    for argument in sys.argv[1:]:
        factory = re.fullmatch(r"([\w.]+):(\w+\(.*\))", argument)
        if factory and factory[1] in sys.modules:
            return f"{_importable(factory[1])}:{factory[2]}"
    # A module is listed when its import ends, so the last one is the outermost: it has all tasks.
    for name, module in reversed(list(sys.modules.items())):
        for attribute, value in list(getattr(module, "__dict__", {}).items()):
            if value is app:
                return f"{_importable(name)}:{attribute}"
    return os.environ.get("FLASK_APP") or _importable(app.import_name)


def _importable(module_name: str) -> str:
    # Given a path, `flask` finds the module even if only the server had its folder on sys.path.
    file = getattr(sys.modules.get(module_name), "__file__", None)
    if file and ("." not in module_name or Path(file).with_name("__init__.py").exists()):
        return str(file)
    return module_name
