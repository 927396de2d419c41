"""How to start this same application again in a fresh interpreter."""

import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path

import click
from flask import Flask
from flask.cli import FlaskGroup

from scheduler_core.running.releases import lasting_path

_HOSTING_COMMANDS = ("child", "queue", "serve")
_OPTIONS_WITH_VALUE = ("--app", "-A", "--env-file", "-e")
_OPTION_WITH_ITS_VALUE = re.compile(r"(--app|--env-file)=(.*)|(-A|-e)(.+)", re.DOTALL)


@dataclass(frozen=True)
class Boot:
    # If `flask` loaded the app: the interpreter and script, and the options before the command.
    program: tuple[str, ...] | None
    options: tuple[str, ...] = ()
    # The two words after them, such as "schedule run".
    command: tuple[str, ...] = ()

    @classmethod
    def of_this_process(cls) -> "Boot":
        """Call while the app is being loaded: later, in a request, the command line is unknown."""
        context = click.get_current_context(silent=True)
        if context is None or not isinstance(context.find_root().command, FlaskGroup):
            return cls(None)
        arguments = sys.argv[1:]
        count = 0
        while count < len(arguments) and arguments[count].startswith("-"):
            count += 2 if arguments[count] in _OPTIONS_WITH_VALUE else 1
        script = sys.orig_argv[1 : len(sys.orig_argv) - len(arguments)]
        options, command = arguments[:count], arguments[count : count + 2]
        return cls((sys.executable, *script), tuple(options), tuple(command))

    @property
    def only_schedules(self) -> bool:
        """Whether this process is one of our commands, and will run none of the app's work."""
        return self.command[:1] == ("schedule",) and self.command[-1] not in _HOSTING_COMMANDS

    def flask_command(self, app: Flask, configured_app: str | None) -> list[str]:
        """The arguments that come before `schedule ...`."""
        if self.program:
            return [*self.program, *self.options]
        return [sys.executable, "-m", "flask", "--app", configured_app or _locate(app)]

    def lasting_command(self, app: Flask, configured_app: str | None, directory: Path) -> list[str]:
        """The same with absolute paths, for whichever release `directory` leads to by then."""
        python, *rest = self.flask_command(app, configured_app)
        words = [str(lasting_path(python, directory))]
        if rest and not rest[0].startswith("-"):
            script = lasting_path(rest.pop(0), directory)
            # The script's first line names one release's Python, which keeps a tick that spans
            # a deploy from importing some packages from each.
            runs_itself = script.parent == Path(words[0]).parent and os.access(script, os.X_OK)
            words = [str(script)] if runs_itself else [*words, str(script)]
        for word in rest:
            if joined := _OPTION_WITH_ITS_VALUE.fullmatch(word):
                words.append(joined[1] or joined[3])
                word = joined[2] or joined[4] or ""
            words.append(lasting_value(words[-1], word, directory))
        return words


def lasting_value(option: str, value: str, directory: Path) -> str:
    if option in ("--env-file", "-e"):
        return str(lasting_path(value, directory))
    if option in ("--app", "-A") and os.path.isabs(value):
        file, colon, name = value.partition(":")
        return f"{lasting_path(file, directory)}{colon}{name}"
    return value


def original_environment() -> dict[str, str]:
    """As this process was given it, before `flask` added .env and .flaskenv."""
    import psutil

    return psutil.Process().environ()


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
