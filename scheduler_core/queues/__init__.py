"""RQ and Celery behind one interface. Neither is imported until a broker is opened."""

from importlib import import_module
from typing import Any, Literal

from scheduler_core.errors import SettingError
from scheduler_core.queues.broker import Broker

Library = Literal["rq", "celery"]
_REDIS_SCHEMES = ("redis://", "rediss://", "unix://")


def library_of(setting: Any) -> Library:
    """Which library a value of SCHEDULE_QUEUE belongs to."""
    if isinstance(setting, str):
        if setting.startswith(_REDIS_SCHEMES):
            return "rq"
        given = "this text"
    elif _is_instance(setting, "rq", "Queue"):
        return "rq"
    elif _is_instance(setting, "celery", "Celery"):
        return "celery"
    else:
        given = f"a {type(setting).__name__}"
    # The value is not repeated, as it may hold a password.
    raise SettingError(
        f"SCHEDULE_QUEUE: give a redis:// URL, an RQ queue or a Celery app, not {given}"
    )


def _is_instance(value: object, package: str, class_name: str) -> bool:
    """`isinstance` without the import. `__class__` sees through Celery's proxies."""
    return any(
        each.__name__ == class_name and each.__module__.partition(".")[0] == package
        for each in value.__class__.__mro__
    )


def open_broker(setting: Any) -> Broker:
    """Imports the library, and connects to nothing yet."""
    library = library_of(setting)
    try:
        module = import_module(f"{__name__}.{library}_broker")
    except ModuleNotFoundError as error:
        raise SettingError(
            f"SCHEDULE_QUEUE needs the package {error.name}: pip install 'tickboard[{library}]'"
        ) from None
    broker: Broker = (module.RQBroker if library == "rq" else module.CeleryBroker)(setting)
    return broker
