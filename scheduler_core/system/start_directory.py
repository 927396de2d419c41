"""The directory in which this process began, which an app's `os.chdir` may have hidden.

The kernel keeps no record of it, and $PWD may be absent or left over from a parent. So the answer
is the directory from which the command line leads to what this process has loaded.
"""

import os
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from traceback import walk_stack

from scheduler_core.errors import SettingError
from scheduler_core.settings import read_env_files

_NOT_THE_APPS = (os.path.dirname(os.__file__), str(Path(__file__).parents[1]))


def working_directory() -> Path:
    try:
        return Path.cwd()
    except FileNotFoundError:
        # A web server may outlive the release that it started in.
        return Path(os.environ.get("PWD") or "/")


_AT_IMPORT = working_directory()


def launchers_directory(modules: Sequence[str], files: Sequence[str]) -> Path:
    """For `flask` or a script, whose command line names these modules and perhaps these files."""
    if directory := _joined_to_script() or _best_match(_AT_IMPORT, modules, files):
        return directory
    if working_directory() == _AT_IMPORT and _app_may_have_moved():
        script = Path(os.path.realpath(sys.argv[0])).parent
        is_installed = script.is_relative_to(os.path.realpath(sys.prefix))
        return next(iter(_shells_directory()), _AT_IMPORT if is_installed else script)
    return _AT_IMPORT


def servers_directory() -> Path:
    """For a web server or a worker, while it is loading the app."""
    modules = [word.partition(":")[0] for word in sys.argv[1:] if ":" in word]
    stack = [
        frame for frame, _ in walk_stack(sys._getframe()) if frame.f_code.co_name == "<module>"
    ]
    importing = [frame.f_globals.get("__name__", "") for frame in stack]
    modules += [name for name in importing if name != "__main__"][-1:]
    here = working_directory()
    return _best_match(here, [name for name in modules if name in sys.modules], ()) or here


def _best_match(likely: Path, modules: Sequence[str], files: Sequence[str]) -> Path | None:
    """None if no directory fits better than the others."""
    shells = _shells_directory()
    if shells == [likely]:
        return likely
    front = _put_in_front_of_path()

    @cache
    def score(directory: Path) -> int:
        path = _real(sys.path) if directory == likely else front
        return (
            sum(_finds_module(directory, name, path) for name in modules)
            + sum(2 for name in files if os.path.isfile(directory / name))
            + _loaded_env_files(directory)
        )

    candidates = [likely, *shells]
    if not any(_finds_module(likely, name, _real(sys.path)) for name in modules):
        others = (folder for entry in front for folder in (entry, *entry.parents))
        candidates += [folder for folder in others if score(folder) > 1]
    best = max(candidates, key=score)
    # One .env serves every folder below it, and so tells none of them apart.
    return best if score(best) > (best == likely and _loaded_env_files(likely)) else None


def _shells_directory() -> list[Path]:
    return [path for path in _real(filter(None, [os.environ.get("PWD")])) if os.path.isdir(path)]


def _joined_to_script() -> Path | None:
    """Python joins a script's relative path to the directory before it runs any of it."""
    main = sys.modules.get("__main__")
    file = getattr(main, "__file__", None) or ""
    for word in sys.orig_argv[1:] if getattr(main, "__spec__", None) is None else ():
        if file == word:
            break
        if file.endswith(f"/{word}"):
            return Path(file.removesuffix(word))
    return None


def _app_may_have_moved() -> bool:
    """Whether a module of the app's own calls `chdir`. If none does, $PWD is a parent's."""
    for module in list(sys.modules.values()):
        with suppress(OSError, AttributeError):
            # Not getattr(), which would make a lazy module load.
            file = object.__getattribute__(module, "__dict__").get("__file__") or ""
            is_library = "-packages/" in file or file.startswith(_NOT_THE_APPS)
            if file and not is_library and b"chdir(" in Path(file).read_bytes():
                return True
    return False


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
