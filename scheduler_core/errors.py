"""Failures that are reported in one line, without a traceback."""

# A tick that did all its work prints this code after the error of each invalid task.
INVALID_TASK = "[invalid_task]"


class SchedulerError(Exception):
    """The scheduler cannot do what was asked. The message names the cause."""


class SettingError(SchedulerError):
    """A SCHEDULE_* setting has a value that cannot be used."""


class StoreError(SchedulerError):
    """The database cannot be reached, read or written."""


class UnknownSchemaError(StoreError):
    """A later release has upgraded the database, so waiting for it is of no use."""


class UnfinishedCopyError(StoreError):
    """`copy-to` has not finished filling the database, which may lack slots that have run."""


class StaleTickError(SchedulerError):
    """A deploy came between a tick's boot and its minute. `work` then boots another."""

    EXIT_CODE = 75


class NotFoundError(SchedulerError):
    """No task, run or account goes by the given name."""


class InputError(SchedulerError, ValueError):
    """A parameter, a time or a key cannot be used. The message names it."""


class RefusedError(SchedulerError):
    """An action would be unsafe or meaningless in the present state."""
