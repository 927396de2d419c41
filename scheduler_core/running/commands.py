"""Finding the command that a `command` task names, as its launcher would from a shell."""

import inspect
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from typing import Any, NamedTuple, cast

import click
from flask import Flask
from flask.cli import ScriptInfo
from flask.cli import cli as flask_cli

from scheduler_core.definition.targets import CommandLine
from scheduler_core.errors import NotFoundError
from scheduler_core.running.boot import Boot

# Their decorators pass on what the function returns. Any other may well run a coroutine.
_PLAIN_WRAPPERS = ("click.decorators", "flask.cli")


class Found(NamedTuple):
    launcher: click.Context
    # What would follow the launcher in a shell.
    words: Sequence[str]
    # The groups and the command that the first of those words name.
    path: list[click.Command]


class Commands:
    """Use it in an app context. With `has_unseen`, a launcher elsewhere has more commands."""

    def __init__(self, app: Flask, boot: Boot, *, has_unseen: bool = False) -> None:
        self._app = app
        self._boot = boot
        self._has_unseen = has_unseen
        # Thousands of tasks may share one command.
        self._top = cache(self._find_top)
        self._child = cache(self._find_child)
        self._idleness = cache(_idleness)

    def problem(self, line: CommandLine) -> str | None:
        """Why this command line could never do any work, if so."""
        try:
            if self._is_unseen(line):
                return None
            launcher, words, path = self.resolve(line)
        except NotFoundError as error:
            return str(error)
        rest, last = words[len(path) :], path[-1]
        if isinstance(last, click.Group) and not rest and not last.invoke_without_command:
            names = last.list_commands(self._context(launcher, last))
            example = f", such as {' '.join([*words, names[0]])!r}" if names else ""
            return f"{' '.join(words)!r} is a group; name one of its commands{example}"
        if rest and rest[-1] == "--help" and "--" not in rest and last.add_help_option:
            return "with --help the command does none of its work; remove that option"
        return self._idleness(launcher.command, *path)

    def find(self, line: CommandLine) -> click.Command | None:
        """The command that takes this line's last words. None if it is out of sight."""
        return None if self._is_unseen(line) else self.resolve(line).path[-1]

    def resolve(self, line: CommandLine) -> Found:
        first, launcher = line[0], self._launchers[0]
        words: Sequence[Any] = line
        if isinstance(first, click.Command):
            if (address := self._address(first)) is None:
                words = (first.name or "command", *line[1:])
                return Found(launcher, words, self._below(launcher, first, words))
            words = (*address, *line[1:])
        if (top := self._top(words[0])) is None:
            raise _unknown(words[:1], launcher)
        return Found(top[0], words, self._below(*top, words))

    def _is_unseen(self, line: CommandLine) -> bool:
        return self._has_unseen and isinstance(line[0], str) and self._top(line[0]) is None

    @cached_property
    def _launchers(self) -> list[click.Context]:
        """The one that started this process, if it serves this app; and `flask`."""
        info = ScriptInfo(create_app=lambda: self._app, set_debug_flag=False)
        flask = click.Context(flask_cli, info_name="flask", obj=info, **flask_cli.context_settings)
        own = self._boot.context
        loaded = getattr(own and own.find_object(ScriptInfo), "_loaded_app", None)
        return [own, flask] if own and (loaded is None or loaded is self._app) else [flask]

    def _find_top(self, name: str) -> tuple[click.Context, click.Command] | None:
        for launcher in self._launchers:
            if command := _get(launcher, name):
                return launcher, command
        return None

    def _find_child(
        self, launcher: click.Context, group: click.Group, name: str
    ) -> click.Command | None:
        return _get(self._context(launcher, group), name)

    def _context(self, launcher: click.Context, group: click.Group) -> click.Context:
        return click.Context(group, launcher, group.name, **group.context_settings)

    def _below(
        self, launcher: click.Context, top: click.Command, words: Sequence[str]
    ) -> list[click.Command]:
        path = [top]
        for name in words[1:]:
            group = path[-1]
            # Only its parser can tell where a group's own options and arguments end.
            if not isinstance(group, click.Group) or name.startswith("-"):
                break
            if any(isinstance(parameter, click.Argument) for parameter in group.params):
                break
            if (command := self._child(launcher, group, name)) is None:
                raise _unknown(words[: len(path) + 1], self._context(launcher, group))
            path.append(command)
        return path

    def _address(self, command: click.Command) -> tuple[str, ...] | None:
        """The words that reach a command object, through the groups that prepare for it."""
        # A plugin's command may take the name of one of the app's.
        addresses = [
            words
            for words, top in self._addresses.get(command, {}).items()
            if (found := self._top(words[0])) and found[1] is top
        ]
        nested = sorted(" ".join(words) for words in addresses if len(words) > 1)
        if len(nested) == len(addresses) and len({words[:-1] for words in addresses}) > 1:
            raise NotFoundError(
                f"the command is in several groups; write {' or '.join(map(repr, nested))}"
            )
        return min(addresses, key=len, default=None)

    @cached_property
    def _addresses(self) -> dict[click.Command, dict[tuple[str, ...], click.Command]]:
        """For each command, the words that lead to it and the command that the first one names."""
        found: dict[click.Command, dict[tuple[str, ...], click.Command]] = {}
        # This loads the commands of plugins.
        self._top("schedule")
        for group in (*map(_group, self._launchers), self._app.cli):
            for name, top in group.commands.items():
                for words, command in _walk((name,), top):
                    found.setdefault(command, {})[words] = top
        return found


def _group(context: click.Context) -> click.Group:
    return cast(click.Group, context.command)


def _get(parent: click.Context, name: str) -> click.Command | None:
    try:
        return _group(parent).get_command(parent, name)
    except (Exception, SystemExit) as error:
        # A group may import its commands only now. That failure is this task's alone.
        raise NotFoundError(f"the command {name!r} cannot be loaded: {error!r}") from None


def _walk(
    words: tuple[str, ...], command: click.Command
) -> Iterator[tuple[tuple[str, ...], click.Command]]:
    yield words, command
    for name, child in getattr(command, "commands", {}).items():
        yield from _walk((*words, name), child)


def _unknown(words: Sequence[str], parent: click.Context) -> NotFoundError:
    from difflib import get_close_matches

    if words[0].startswith("-"):
        return NotFoundError(
            f"a command line begins with the command; {words[0]} goes on the scheduler's own line"
        )
    close = get_close_matches(words[-1], _group(parent).list_commands(parent), n=1)
    hint = f"did you mean {close[0]!r}?" if close else f"`{parent.command_path} --help` lists them"
    return NotFoundError(f"there is no command {' '.join(words)!r}: {hint}")


def _idleness(launcher: click.Command, *path: click.Command) -> str | None:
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
