"""Paths that stay right when a deploy switches the `current` symlink to another release."""

import os
import re
from contextlib import suppress
from pathlib import Path

_IN_A_RELEASE = re.compile(r"(?P<root>.*)/releases/[^/]+(?P<below>/.*)?")


def deploy_safe_directory(directory: Path) -> Path:
    """The directory as the shell named it, or through `current` if that leads there."""
    named = os.environ.get("PWD", "")
    with suppress(OSError):
        if os.path.isabs(named) and os.path.samefile(named, directory):
            directory = Path(named)
    # systemd and most deploy tools set no PWD.
    current = through_current(directory)
    return current if current and current.resolve() == directory.resolve() else directory


def deploy_safe_path(path: str | Path, directory: Path) -> Path:
    """An absolute path that goes through the symlinks that `directory` goes through."""
    absolute = Path(os.path.normpath(directory.resolve() / path))
    for folder in (directory, *directory.parents):
        for name in (folder, folder.resolve()):
            if absolute.is_relative_to(name):
                return folder / absolute.relative_to(name)
    return absolute


def is_in_a_release(path: Path) -> bool:
    return _IN_A_RELEASE.fullmatch(str(path)) is not None


def through_current(path: Path) -> Path | None:
    """For a path that names one release, its like under the `current` link beside `releases`."""
    found = _IN_A_RELEASE.fullmatch(str(path))
    if found and os.path.islink(f"{found['root']}/current"):
        return Path(f"{found['root']}/current{found['below'] or ''}")
    return None


def same_in_any_release(one: Path, other: Path) -> bool:
    return _without_release(one) == _without_release(other)


def _without_release(path: Path) -> Path:
    resolved = Path(os.path.realpath(path))
    return through_current(resolved) or resolved
