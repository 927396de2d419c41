"""The traits by which an app is recognised in a database that several apps share.

Any one of them can change within one app. So it takes several differences to make another app.
"""

import os
import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path
from typing import Any, NamedTuple

from flask import Flask

from scheduler_core.definition.schedule import Schedule
from scheduler_core.definition.work_sample import first_file, sample_names, sample_work
from scheduler_core.system.releases import deploy_safe_path

# The `distance` from which traits are another app's.
ANOTHER_APP = 2
# Two apps hardly share so many names of tasks.
_TELLING_TASKS = 3
# A shorter key, such as "dev", may be any app's.
_REAL_KEY_LENGTH = 16
_REMEMBERED = 64
# What deploys put into a path: releases/anything, v2, shop-1.4, a date, a commit, blue and green.
_OF_A_RELEASE = re.compile(
    r"/releases/[^/]+"
    r"|[/_.-](?:(?:v|r|release|build)?\d+|[\da-f]{7,}|current|old|new|blue|green)(?=[/_.-]|$)"
)
_PROJECT_NAME = re.compile(r"""^\[(?:project|tool\.poetry)\][^[]*?^name *= *["'](.+?)["']""", re.M)


class Traits(NamedTuple):
    """Those of one process, or all that an app's processes have shown. Unknown ones are empty."""

    names: list[str]
    folders: list[str]
    projects: list[str]
    # Digests, each too short to confirm a guess at a secret.
    keys: list[str]
    tasks: list[str]
    work: list[str]
    # A host, the app's folder there, and its module's path in that folder.
    places: list[list[str]]

    def including(self, new: "Traits") -> "Traits":
        pairs: Iterable[tuple[Any, Any]] = zip(self, new, strict=True)
        merged = ([*old, *(each for each in more if each not in old)] for old, more in pairs)
        return Traits(*(values[-_REMEMBERED:] for values in merged))

    def distance(self, known: "Traits") -> int:
        """How much speaks against this process being that app. See "Several apps" in the manual."""
        # A placeholder on one host says nothing about the real key on another.
        known_keys = [key for key in known.keys if self.keys and key[0] == self.keys[0][0]]
        pairs = zip(self[:4], (*known[:3], known_keys), strict=True)
        name, folder, project, key = (
            bool(ours and theirs and not any(each in theirs for each in ours))
            for ours, theirs in pairs
        )
        shared = len({*self.tasks} & {*known.tasks})
        fewest = min(len(self.tasks), len(known.tasks))
        tasks = fewest > 0 and 2 * shared <= fewest
        has_real_key = any(each.startswith("long") and each in known.keys for each in self.keys)
        has_its_tasks = shared >= _TELLING_TASKS and not tasks
        distance = name + folder + project + key + tasks - has_real_key - has_its_tasks
        here = [place for place in known.places if self.places and place[0] == self.places[0][0]]
        if here and self._replaces(here):
            return distance - 2
        # An edit changes the work too, so that only bears out another name.
        has_other_work = not {*self.work} & {*known.work}
        return distance + ((name or project) and (bool(here) or has_other_work))

    def _replaces(self, places: list[list[str]]) -> bool:
        """Whether it is that app's module in some release, or that was renamed or moved."""
        _, own_folder, own_module = self.places[0]
        is_gone = True
        for _, folder, module in places:
            is_our_folder = without_release(folder) in self.folders
            if is_our_folder and module == own_module:
                return True
            is_gone = is_gone and _is_gone(Path(own_folder if is_our_folder else folder, module))
        return is_gone


def traits_of(app: Flask, schedule: Schedule, host: str, directory: Path) -> Traits:
    """`directory` is the process's own, by the name that stays through a deploy."""
    # For Flask("shop"), with no module of that name, `root_path` is the working directory.
    file = getattr(sys.modules.get(app.import_name), "__file__", None) or first_file(schedule)
    module = Path(os.path.realpath(file or app.instance_path))
    folder = module.parent
    while folder != folder.parent and os.path.exists(folder / "__init__.py"):
        folder = folder.parent
    paths = list(dict.fromkeys((str(folder), str(deploy_safe_path(folder, directory)))))
    work = sample_work(schedule, app.cli.commands)
    for path in paths:
        work = [each.replace(path, "") for each in work]
    return Traits(
        names=[app.name],
        folders=list(dict.fromkeys(map(without_release, paths))),
        projects=_PROJECT_NAME.findall(_read(folder / "pyproject.toml"))[:1],
        keys=_key(app, module),
        tasks=list(dict.fromkeys(map(short_digest, sample_names(schedule)))),
        work=list(dict.fromkeys(map(short_digest, work))),
        places=[[host, str(folder), str(module.relative_to(folder))]] if file else [],
    )


def without_release(path: str) -> str:
    return _OF_A_RELEASE.sub("", path)


def short_digest(value: object) -> str:
    """Enough to tell two values apart, and too little to confirm a guess at a password."""
    return blake2b(ascii(value).encode(), digest_size=2).hexdigest()


def _key(app: Flask, module: Path) -> list[str]:
    """Only a key that is written down says anything. Another may be random at each start."""
    key = app.config.get("SECRET_KEY")
    key = key.decode(errors="replace") if isinstance(key, bytes) else key
    if not (key and isinstance(key, str)):
        return []
    files = module, module.with_name("config.py"), module.with_name("settings.py")
    if key in os.environ.values() or any(key in _read(file) for file in files):
        return [f"{'long' if len(key) >= _REAL_KEY_LENGTH else 'short'} {short_digest(key)}"]
    return []


def _read(path: Path) -> str:
    with suppress(OSError):
        return path.read_bytes().decode(errors="replace")
    return ""


def _is_gone(path: Path) -> bool:
    """Another user's folder may be closed to us, and still be there."""
    try:
        path.stat()
    except OSError as error:
        return isinstance(error, FileNotFoundError)
    return False
