"""The parameters of a task of any kind."""

from collections.abc import Sequence

from scheduler_core.definition.parameter_types import Parameter
from scheduler_core.definition.parameters.of_command import command_parameters, unseen_parameters
from scheduler_core.definition.parameters.of_function import function_parameters
from scheduler_core.definition.targets import CommandSplitter, command_line
from scheduler_core.definition.task import Task


def parameters_of(
    task: Task, names: Sequence[str], split_command: CommandSplitter, *, has_slots: bool
) -> tuple[Parameter, ...]:
    """Raises ValueError."""
    if task.kind == "exec":
        raise ValueError("exec() takes none; use command() or call()")
    if task.kind != "command":
        found = function_parameters(names, task.target, task.args, task.kwargs)
    elif split := split_command(command_line(task.target, task.args)):
        found = command_parameters(names, *split)
    else:
        found = unseen_parameters(names, task.hidden_options)
    if has_slots and (needed := [each.name for each in found if each.is_required]):
        raise ValueError(
            f"{needed[0]} has no value for the task's own slots; give it a default, or use"
            " on_demand()"
        )
    return tuple({each.name: each for each in found}.values())
