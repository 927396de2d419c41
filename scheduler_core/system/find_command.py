"""Finding the command that a `command` task names, as its launcher would from a shell."""

import inspect
from collections.abc import Collection, Iterator, Sequence
from copy import copy
from functools import cache, cached_property, lru_cache
from itertools import takewhile
from typing import Any, NamedTuple, cast

import click
from flask import Flask
from flask.cli import FlaskGroup, ScriptInfo
from flask.cli import cli as flask_cli

from scheduler_core.definition.masking import secret_options
from scheduler_core.definition.targets import CommandLine
from scheduler_core.errors import NotFoundError
from scheduler_core.system.flask_command import FlaskCommand
from scheduler_core.system.launcher import Launcher

# Their decorators pass on what the function returns. Any other may well run a coroutine.
_PLAIN_WRAPPERS = ("click.decorators", "flask.cli")
_HELP = ("--help", "-help", "-h", "-?")

_Path = tuple[click.Command, ...]


class Found(NamedTuple):
    launcher: click.Context
    # What would follow the launcher in a shell.
    words: Sequence[str]
    # The groups and the command that those words name, and the words that are left for it.
    path: list[click.Command]
    rest: Sequence[str]


class Commands:
    """Use it in an app context. A launcher `elsewhere` has commands that this process lacks."""

    def __init__(
        self, app: Flask, flask_command: FlaskCommand, elsewhere: Launcher | None = None
    ) -> None:
        self._app = app
        self._flask_command = flask_command
        self._elsewhere = elsewhere
        # Thousands of tasks may share one command.
        self._top = cache(self._find_top)
        self._child = cache(self._find_child)
        self._context = cache(self._new_context)
        self._why_does_nothing = cache(_why_does_nothing)
        self._resolve_once = lru_cache(1)(self.resolve)
        self._secret_options = cache(lambda *path: frozenset().union(*map(secret_options, path)))

    def problem(self, line: CommandLine) -> str | None:
        """Why this command line could never do any work, if so."""
        try:
            if self._is_only_in_launcher(line):
                return None
            launcher, words, path, rest = self._resolve_once(line)
        except NotFoundError as error:
            return str(error)
        last = path[-1]
        if isinstance(last, click.Group) and not rest and not last.invoke_without_command:
            names = last.list_commands(self._context(launcher, *path))
            example = f", such as {' '.join([*words, names[0]])!r}" if names else ""
            return f"{' '.join(words)!r} is a group; name one of its commands{example}"
        for word in takewhile("--".__ne__, rest if last.add_help_option else ()):
            if word in _HELP and word in last.get_help_option_names(self._context(launcher, *path)):
                return f"with {word} the command does none of its work; remove that option"
        return self._why_does_nothing(launcher.command, *path)

    def find(self, line: CommandLine) -> click.Command | None:
        """The command that takes this line's last words. None if only the launcher has it."""
        return None if self._is_only_in_launcher(line) else self.resolve(line).path[-1]

    def split(
        self, line: CommandLine, names: Sequence[str]
    ) -> tuple[click.Command, Sequence[str]] | None:
        """The same command and those words, or a stand-in that has these parameters."""
        if self._elsewhere and self._is_only_in_launcher(line):
            command = self._elsewhere.stand_in(line, names)
            return (command, ()) if command else None
        _, _, path, rest = self._resolve_once(line)
        return path[-1], rest

    def hidden_options(self, line: CommandLine) -> Collection[str] | None:
        """The options of this line's command that take a secret. None if it cannot be found."""
        try:
            if self._elsewhere and self._is_only_in_launcher(line):
                return self._elsewhere.hidden_options(line)
            return self._secret_options(*self._resolve_once(line).path)
        except NotFoundError:
            return None

    def resolve(self, line: CommandLine) -> Found:
        first, launcher = line[0], self._launchers[0]
        words: Sequence[Any] = line
        if isinstance(first, click.Command):
            if (address := self._address(first)) is None:
                return self._descend(launcher, first, (first.name or "command", *line[1:]))
            words = (*address, *line[1:])
        if (top := self._top(words[0])) is None:
            raise _unknown(words[:1], self._context(launcher))
        return self._descend(*top, words)

    def of_launcher(self, launcher: click.Context, name: str) -> click.Command | None:
        return _get(self._context(launcher), name)

    def _is_only_in_launcher(self, line: CommandLine) -> bool:
        name, launcher = line[0], self._elsewhere
        may_have = launcher and isinstance(name, str) and launcher.may_have(name)
        return bool(may_have) and self._top(name) is None

    @cached_property
    def _script_info(self) -> ScriptInfo:
        return ScriptInfo(create_app=lambda: self._app, set_debug_flag=False)

    @cached_property
    def _launchers(self) -> list[click.Context]:
        """The one that started this process, if it serves this app; and `flask`."""
        flask = click.Context(
            flask_cli, info_name="flask", obj=self._script_info, **flask_cli.context_settings
        )
        own = self._flask_command.context
        loaded = getattr(own and own.find_object(ScriptInfo), "_loaded_app", None)
        return [own, flask] if own and (loaded is None or loaded is self._app) else [flask]

    def _find_top(self, name: str) -> tuple[click.Context, click.Command] | None:
        for launcher in self._launchers:
            if command := self.of_launcher(launcher, name):
                return launcher, command
        return None

    def _find_child(self, launcher: click.Context, path: _Path, name: str) -> click.Command | None:
        return _get(self._context(launcher, *path), name)

    def _new_context(self, launcher: click.Context, *path: click.Command) -> click.Context:
        """One to look things up in."""
        if path:
            parent, last = self._context(launcher, *path[:-1]), path[-1]
            return click.Context(last, parent, last.name, **last.context_settings)
        context = copy(launcher)
        # A callback may have replaced it, and a FlaskGroup would then go and load some other app.
        if isinstance(launcher.command, FlaskGroup) and not launcher.find_object(ScriptInfo):
            context.obj = self._script_info
        return context

    def _descend(self, launcher: click.Context, top: click.Command, words: Sequence[str]) -> Found:
        path, rest = [top], words[1:]
        while rest and isinstance(group := path[-1], click.Group):
            following = rest
            if group.params or rest[0].startswith("-"):
                # Only its parser can tell where a group's own options and arguments end.
                try:
                    parser = group.make_parser(self._context(launcher, *path))
                    values, following, _ = parser.parse_args(list(rest))
                except click.UsageError:
                    break
                if not following or following[0].startswith("-") or values.get("help") is True:
                    break
            if (command := self._child(launcher, tuple(path), following[0])) is None:
                named = words[: len(words) - len(following) + 1]
                raise _unknown(named, self._context(launcher, *path))
            path.append(command)
            rest = following[1:]
        return Found(launcher, words, path, rest)

    def _address(self, command: click.Command) -> tuple[str, ...] | None:
        """The words that reach a command object, through the groups that prepare for it."""
        # A plugin's command may take the name of one of the app's.
        paths = {
            words: path
            for words, path in self._addresses.get(command, {}).items()
            if (found := self._top(words[0])) and found[1] is path[0]
        }
        if not paths:
            return None
        words = min(paths, key=len)
        if len(words) > 1 and len({each[:-1] for each in paths}) > 1:
            lines = " or ".join(sorted(repr(" ".join(each)) for each in paths))
            raise NotFoundError(f"the command is in several groups; write {lines}")
        for group in paths[words][:-1]:
            for each in group.params:
                if each.required or isinstance(each, click.Argument):
                    raise NotFoundError(
                        f"the command's group {group.name!r} takes {each.opts[0]!r}; write the"
                        " command as a line, with that value after the group"
                    )
        return words

    @cached_property
    def _addresses(self) -> dict[click.Command, dict[tuple[str, ...], _Path]]:
        """For each command, the words that lead to it and the commands that they name."""
        found: dict[click.Command, dict[tuple[str, ...], _Path]] = {}
        # This loads the commands of plugins.
        self._top("schedule")
        for group in (*map(_group, self._launchers), self._app.cli):
            for words, path in _walk(group):
                found.setdefault(path[-1], {})[words] = path
        return found


def _group(context: click.Context) -> click.Group:
    return cast(click.Group, context.command)


def _get(parent: click.Context, name: str) -> click.Command | None:
    try:
        return _group(parent).get_command(parent, name)
    except (Exception, SystemExit) as error:
        # A group may import its commands only now. That failure is this task's alone.
        raise NotFoundError(f"the command {name!r} cannot be loaded: {error!r}") from None


def _walk(group: click.Command) -> Iterator[tuple[tuple[str, ...], _Path]]:
    for name, command in getattr(group, "commands", {}).items():
        yield (name,), (command,)
        yield from (((name, *words), (command, *path)) for words, path in _walk(command))


def _unknown(words: Sequence[str], parent: click.Context) -> NotFoundError:
    from difflib import get_close_matches

    if words[0].startswith("-"):
        return NotFoundError(
            f"a command line begins with the command; {words[0]} goes on the scheduler's own line"
        )
    close = get_close_matches(words[-1], _group(parent).list_commands(parent), n=1)
    hint = f"did you mean {close[0]!r}?" if close else f"`{parent.command_path} --help` lists them"
    return NotFoundError(f"there is no command {' '.join(words)!r}: {hint}")


def _why_does_nothing(launcher: click.Command, *path: click.Command) -> str | None:
    """click calls a command's function and drops what it returns, unless a group takes that."""
    for parent, command in zip((launcher, *path), path, strict=False):
        function: Any = command.callback
        while getattr(function, "__globals__", {}).get("__name__") in _PLAIN_WRAPPERS:
            function = getattr(function, "__wrapped__", None)
        if getattr(parent, "_result_callback", None):
            continue
        if inspect.iscoroutinefunction(function):
            return (
                f"the command {command.name!r} is async, and click does not await it;"
                " call asyncio.run() in a plain command, or schedule the function with call()"
            )
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            return f"the command {command.name!r} is a generator, so it does none of its work"
    return None
