"""`flask schedule`. Each command's module is imported only when that command is used."""

from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, Any

import click

from scheduler_core.actions.switch_verbs import VERBS
from scheduler_core.errors import SchedulerError

if TYPE_CHECKING:
    from scheduler_core.engine import Engine

ENGINE_KEY = "scheduler_core.engine"

_COMMANDS = (
    *("run", "work", "serve", "list", "upcoming", "test", "history", "logs", "stop", "clear-cache"),
    *("backfill", "backfills", "run-later", "waiting", "cancel", "reschedule"),
    *(*VERBS, "interrupt", "why", "doctor", "test-alert", "crontab", "queue", "user", "token"),
    *("prune", "migrate", "copy-to", "child"),
)
# Any other is in the module of its own name.
_MODULES = {"test": "run_now", "test-alert": "send_test_alert", "list": "list_tasks"}
_MODULES |= dict.fromkeys(VERBS, "switches")


class ScheduleGroup(click.Group):
    def __init__(
        self,
        engine: "Callable[[], Engine]",
        note_invocation: Callable[[click.Context, list[str]], None],
    ) -> None:
        super().__init__("schedule", help="Run and inspect the scheduled tasks.")
        self._engine = engine
        self._note_invocation = note_invocation

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if ctx.parent:
            self._note_invocation(ctx.parent, [ctx.info_name or "", *args])
        return super().parse_args(ctx, args)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module = import_module(f"{__name__}.{_MODULES.get(cmd_name, cmd_name.replace('-', '_'))}")
        commands = (each for each in vars(module).values() if isinstance(each, click.Command))
        command = next(each for each in commands if each.name == cmd_name)
        # In a list of commands, click would cut a summary short.
        for each in (command, *getattr(command, "commands", {}).values()):
            each.short_help = " ".join((each.help or "").partition("\n\n")[0].split())
        return command

    def invoke(self, ctx: click.Context) -> Any:
        ctx.meta[ENGINE_KEY] = self._engine
        try:
            return super().invoke(ctx)
        except SchedulerError as error:
            raise click.ClickException(str(error)) from error
