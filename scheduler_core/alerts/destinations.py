"""Where alerts go: the URLs of SCHEDULE_NOTIFY and of `notify()`."""

import re
from hashlib import sha256
from typing import NamedTuple

from scheduler_core.definition.task import Task
from scheduler_core.engine import Engine


class Destination(NamedTuple):
    url: str
    # What messages call it, since the URL is a secret.
    label: str


def key_of(url: str) -> str:
    """The digest that stands for a URL in the database and in the state folder."""
    return sha256(url.encode(errors="replace")).hexdigest()[:16]


def urls_for(engine: Engine, task: Task | None) -> list[str]:
    return list(dict.fromkeys((*engine.settings.notify, *(task.notify if task else ()))))


def all_destinations(engine: Engine) -> dict[str, Destination]:
    """The destinations of SCHEDULE_NOTIFY and of every task, by key."""
    sources = [(engine.settings.notify, "SCHEDULE_NOTIFY")]
    sources += [(task.notify, f"the task {task.name}") for task in engine.tasks if task.notify]
    found: dict[str, Destination] = {}
    for urls, source in sources:
        for number, url in enumerate(urls, 1):
            scheme = re.match(r"[\w+]{1,32}://", url)
            label = f"URL {number} of {source}" + (f" ({scheme[0]})" if scheme else "")
            found.setdefault(key_of(url), Destination(url, label))
    return found
