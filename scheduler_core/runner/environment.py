"""The environment variables, directory and user that a run starts with."""

import os
import pwd
import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from scheduler_core.definition.task import Task
from scheduler_core.errors import InputError, RefusedError
from scheduler_core.run_context import RunContext
from scheduler_core.store.models import Run
from scheduler_core.timing.zones import find_zone


class RunEnvironment(NamedTuple):
    variables: dict[str, str]
    cwd: str | None
    # None when it stays the scheduler's own.
    user: pwd.struct_passwd | None

    @classmethod
    def of(cls, task: Task, run: Run) -> "RunEnvironment":
        if task.cwd and not os.path.isdir(task.cwd):
            raise RefusedError(f"its working directory {task.cwd} does not exist")
        user = _other_user(task.user) if task.user else None
        variables = {
            "PYTHONUNBUFFERED": "1",
            "SCHEDULE_TASK": task.name,
            "SCHEDULE_RUN_ID": str(run.id),
            "SCHEDULE_SLOT": (run.for_slot or run.due_at).isoformat(),
            "SCHEDULE_TRIGGER": run.trigger,
            "SCHEDULE_ATTEMPT": str(run.attempt),
        }
        if task.cwd:
            variables["PWD"] = os.path.abspath(task.cwd)
        if user:
            variables |= {"HOME": user.pw_dir, "USER": user.pw_name, "LOGNAME": user.pw_name}
        return cls({**variables, **task.env}, task.cwd, user)

    def popen_arguments(self, inherited: Mapping[str, str]) -> dict[str, Any]:
        arguments: dict[str, Any] = {"env": {**inherited, **self.variables}, "cwd": self.cwd}
        if user := self.user:
            groups = os.getgrouplist(user.pw_name, user.pw_gid)
            arguments |= {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": groups}
        return arguments

    def enter(self) -> None:
        """Apply them to this process."""
        os.environ.update(self.variables)
        if self.cwd:
            os.chdir(self.cwd)
        if user := self.user:
            os.initgroups(user.pw_name, user.pw_gid)
            os.setgid(user.pw_gid)
            os.setuid(user.pw_uid)


def context_of(task: Task | None, run: Run) -> RunContext:
    """What `current_run` shows. A signal's receiver may get a run whose task is gone."""
    slot, params = run.for_slot or run.due_at, run.all_params
    if task:
        slot = slot.astimezone(find_zone(task.own_timezone or task.timezone))
    if task and params:
        from scheduler_core.definition.parameters.values import read_params

        # If a deploy has changed them, the run itself fails and says so.
        with suppress(InputError):
            params = read_params(task, params)
    hidden = (v if isinstance(v, list) else [v] for v in (run.hidden_params or {}).values())
    secrets = tuple(str(each) for values in hidden for each in values)
    return RunContext(run.name, slot, run.trigger, run.attempt, params, secrets)


def inherited_variables() -> dict[str, str]:
    """What a program gets of this process's environment."""
    # `flask` sets it for itself. In another Flask program it turns `app.run()` into nothing.
    inherited = {key: value for key, value in os.environ.items() if key != "FLASK_RUN_FROM_CLI"}
    return {**inherited, "PATH": search_path()}


def search_path() -> str:
    """With the virtual environment's programs, which an activated shell finds and cron does not."""
    folders = os.environ.get("PATH", os.defpath).split(os.pathsep)
    own = os.path.dirname(sys.executable)
    return os.pathsep.join(folders if own in folders else [*folders, own])


def _other_user(name: str) -> pwd.struct_passwd | None:
    try:
        user = pwd.getpwnam(name)
    except KeyError:
        raise RefusedError(f"this machine has no user {name!r}") from None
    if user.pw_uid == os.geteuid():
        return None
    if os.geteuid() != 0:
        raise RefusedError(
            f"only root may run a task as {name!r}, and the scheduler runs as uid {os.geteuid()}"
        )
    return user
