"""Noticing a deploy: a change in the files from which a process loaded the app."""

import os
import sys
import sysconfig
from collections.abc import Iterable
from pathlib import Path

from flask import Flask

from scheduler_core.system.releases import deploy_safe_path

_SETTINGS_SUFFIXES = (".py", ".cfg", ".toml", ".ini", ".yaml", ".yml")
_Stamp = tuple[int, int, int] | None


def loaded_files(app: Flask, directory: Path) -> list[str]:
    """This process's modules and likely settings, by paths that lead to the live release."""
    modules = (getattr(each, "__dict__", {}).get("__file__") for each in list(sys.modules.values()))
    standard, libraries = sysconfig.get_path("stdlib"), sysconfig.get_path("purelib")
    files = {
        Path(file)
        for file in modules
        if isinstance(file, str) and (file.startswith(libraries) or not file.startswith(standard))
    }
    files |= {directory / ".env", directory / ".flaskenv"}
    for folder in (app.root_path, app.instance_path):
        files |= {each for each in Path(folder).glob("*") if each.suffix in _SETTINGS_SUFFIXES}
    folders = {each: deploy_safe_path(each, directory) for each in {file.parent for file in files}}
    return [str(folders[file.parent] / file.name) for file in files]


class CodeChanges:
    def __init__(self, paths: Iterable[str]) -> None:
        self._loaded = self._seen = _stamps(paths)

    def watch(self, paths: Iterable[str]) -> None:
        """A known file keeps its stamp, as it may have changed again while it was being loaded."""
        now = _stamps(paths)
        self._loaded = {path: self._loaded.get(path, stamp) for path, stamp in now.items()}

    def has_settled(self) -> bool:
        """True once for a change, when the files are the same as at the last call."""
        before, self._seen = self._seen, _stamps(self._loaded)
        if self._seen == self._loaded or self._seen != before:
            return False
        self._loaded = self._seen
        return True


def _stamps(paths: Iterable[str]) -> dict[str, _Stamp]:
    return {path: _stamp(path) for path in paths}


def _stamp(path: str) -> _Stamp:
    try:
        found = os.stat(path)
    except OSError:
        return None
    return found.st_ino, found.st_size, found.st_mtime_ns
