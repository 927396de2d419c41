"""The words of a launcher's command line: `python manage.py --config prod.cfg`."""

import os
import re
import shutil
import sys
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from scheduler_core.system.releases import deploy_safe_path

_OPTION_WITH_ITS_VALUE = re.compile(r"(--[^=]+)=(.*)|(-A|-e)(.+)", re.DOTALL)
# Also at the end of a cluster, as in `-um`.
_PYTHON_OPTION_WITH_VALUE = re.compile(r"-([^-]*?)([mcXW])(.*)", re.DOTALL)


def is_python(program: Path) -> bool:
    return program.name.startswith(("python", "pypy"))


def split_script(words: Sequence[str]) -> tuple[list[str], list[str]]:
    """What follows `python`, as its own options with the script or module, and the rest."""
    script, rest = [], list(words)
    while rest:
        word = rest.pop(0)
        if not (valued := _PYTHON_OPTION_WITH_VALUE.fullmatch(word)):
            script.append(word)
            if not word.startswith("-"):
                break
            continue
        flags, option, value = valued.groups()
        script += [f"-{flags}", f"-{option}"] if flags else [f"-{option}"]
        script.append(value or (rest.pop(0) if rest else ""))
        if option in "mc":
            break
    return script, rest


def without_command(words: Sequence[str], command: Sequence[str]) -> list[str] | None:
    """None if it is not among them. A launcher may pick its options from anywhere in the line."""
    rest, wanted = [], list(command)
    for word in reversed(words):
        if wanted and word == wanted[-1]:
            wanted.pop()
        else:
            rest.append(word)
    return None if wanted or not command else rest[::-1]


def split_options(words: Sequence[str]) -> list[str]:
    """With `--config=prod.cfg` as two words."""
    found: list[str] = []
    for word in words:
        joined = _OPTION_WITH_ITS_VALUE.fullmatch(word)
        found += [part for part in joined.groups() if part is not None] if joined else [word]
    return found


def launcher_command(words: Sequence[str]) -> list[str]:
    """A web server's PATH seldom holds its own virtual environment."""
    if words[0].endswith(".py"):
        return [sys.executable, *words]
    own = None if "/" in words[0] else shutil.which(words[0], path=os.path.dirname(sys.executable))
    return [own or words[0], *words[1:]]


def deploy_safe_words(command: Sequence[str], directory: Path) -> list[str]:
    """A command that begins with Python, with its paths absolute and through `directory`."""
    script, options = split_script(command[1:])
    python = deploy_safe_path(command[0], directory)
    words = [str(python), *script]
    if script and script[-2:-1] not in (["-m"], ["-c"]):
        file = deploy_safe_path(script[-1], directory)
        words[-1] = str(file)
        # The script's first line names one release's Python, which keeps a tick that spans
        # a deploy from importing some packages from each.
        if len(script) == 1 and file.parent == python.parent and os.access(file, os.X_OK):
            del words[0]
    for before, word in pairwise(["", *options]):
        *joined, value = split_options([word])
        safe = deploy_safe_value(joined[0] if joined else before, value, directory)
        words += [word] if safe == value else [*joined, safe]
    return words


def deploy_safe_value(option: str, value: str, directory: Path) -> str:
    if option in ("--env-file", "-e") and os.path.isfile(directory / value):
        return str(deploy_safe_path(value, directory))
    file, colon, name = value.partition(":")
    if os.path.isabs(file) and (safe := deploy_safe_path(file, directory)) != Path(file):
        return f"{safe}{colon}{name}"
    return value
