"""How to start this same application again in a fresh interpreter."""

import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path

import click
from flask import Flask
from flask.cli import FlaskGroup

_OPTIONS_WITH_VALUE = ("--app", "-A", "--env-file", "-e")


@dataclass(frozen=True)
class Boot:
    # If `flask` loaded the app: the interpreter and script, and the options before the command.
    program: tuple[str, ...] | None
    options: tuple[str, ...] = ()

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
        return cls((sys.executable, *script), tuple(arguments[:count]))

    def flask_command(self, app: Flask, configured_app: str | None) -> list[str]:
        """The arguments that come before `schedule ...`."""
        if self.program:
            return [*self.program, *self.options]
        return [sys.executable, "-m", "flask", "--app", configured_app or _locate(app)]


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
