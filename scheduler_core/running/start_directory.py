"""The directory in which this process began, which an app's `os.chdir` may have hidden.

The kernel keeps no record of it, and $PWD may be absent or left over from a parent. So the answer
is the directory from which the command line leads to what this process has loaded.
"""

import os
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from scheduler_core.errors import SettingError
from scheduler_core.settings import read_env_files


def working_directory() -> Path:
    try:
        return Path.cwd()
    except FileNotFoundError:
        # A web server may outlive the release that it started in.
        return Path(os.environ.get("PWD") or "/")


AT_IMPORT = working_directory()


def find_start_directory(likely: Path, modules: Sequence[str], files: Sequence[str]) -> Path:
    """`likely`, unless the modules and files that the command line names speak for another."""
    shells = _real(filter(None, [os.environ.get("PWD")]))
    if shells == [likely]:
        return likely
    front = _put_in_front_of_path()

    def evidence(directory: Path) -> int:
        path = _real(sys.path) if directory == likely else front
        return (
            sum(_finds_module(directory, name, path) for name in modules)
            + sum(2 for name in files if os.path.isfile(directory / name))
            + _loaded_env_files(directory)
        )

    best = max((likely, *shells), key=evidence)
    if evidence(best):
        return best
    others = (folder for entry in front for folder in (entry, *entry.parents))
    return next((folder for folder in others if evidence(folder) > 1), likely)


def script_directory() -> Path | None:
    """Python joins a script's relative path to the directory before it runs any of it."""
    main = sys.modules.get("__main__")
    file = getattr(main, "__file__", None) or ""
    for word in sys.orig_argv[1:] if getattr(main, "__spec__", None) is None else ():
        if file == word:
            break
        if file.endswith(f"/{word}"):
            return Path(file.removesuffix(word))
    return None


def _put_in_front_of_path() -> list[Path]:
    """What Python, `flask`, a server or the app added for this process alone."""
    # The standard library's entries begin with its archive, whether or not that exists.
    library = next((n for n, entry in enumerate(sys.path) if str(entry).endswith(".zip")), 0)
    front = _real(sys.path[:library])
    for entry in _real(filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))):
        with suppress(ValueError):
            front.remove(entry)
    return front


def _finds_module(directory: Path, name: str, path: list[Path]) -> int:
    """1 if loading it from there explains an entry of the path, and 2 if its file is there too."""
    if os.path.isabs(name):
        return 0
    is_path = "/" in name or name.endswith(".py")
    module = Path(os.path.realpath(directory / (name if is_path else name.partition(".")[0])))
    root = module.parent
    while root != root.parent and os.path.exists(root / "__init__.py"):
        root = root.parent
    if root not in path:
        return 0
    return 1 + (os.path.exists(module) or os.path.exists(f"{module}.py"))


def _loaded_env_files(directory: Path) -> bool:
    try:
        names = read_env_files(directory).keys()
    except SettingError:
        return False
    return bool(names) and names <= os.environ.keys()


def _real(paths: Iterable[str]) -> list[Path]:
    return [Path(os.path.realpath(working_directory() / path)) for path in paths]
