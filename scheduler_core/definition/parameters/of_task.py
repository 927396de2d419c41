"""The parameters of a task of any kind."""

import json
from collections.abc import Sequence
from contextlib import suppress

from scheduler_core.definition.masking import mask, secrets_of_task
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
    elif split := split_command(command_line(task.target, task.args), names):
        found = command_parameters(names, *split)
    else:
        found = unseen_parameters(names, task.hidden_options)
    if has_slots and (needed := [each.name for each in found if each.is_required]):
        raise ValueError(
            f"{needed[0]} has no value for the task's own slots; give it a default, or use"
            " on_demand()"
        )
    secrets = tuple(secrets_of_task(task))
    return tuple({each.name: _without_unfit_default(each, secrets) for each in found}.values())


def _without_unfit_default(parameter: Parameter, secrets: Sequence[str]) -> Parameter:
    """A default is only for showing, so one that holds a secret or is no JSON is left out."""
    with suppress(TypeError, ValueError):
        text = json.dumps(parameter.default, allow_nan=False, ensure_ascii=False)
        if parameter.default is None or mask(text, secrets) == text:
            return parameter
    return parameter._replace(default=None)
