"""Which app a definition is for, when one Scheduler serves a factory that is called again.

A definition belongs to the app that the same call of the factory made. Calls are told apart by
where the stack stood, since keeping their frames would keep the factory's files and sockets open.
"""

from collections.abc import Sequence
from types import CodeType, FrameType
from typing import NamedTuple

# A function and the instruction that it has reached.
_Step = tuple[CodeType, int]


class Origin(NamedTuple):
    """Where and when something was defined, or `init_app` was called."""

    # From the module that is running down to the caller.
    stack: tuple[_Step, ...]
    apps_before: int


class _Owner(NamedTuple):
    depth: int
    app: int
    # The step with which the factory went on to `init_app`.
    factory: _Step


class Factories:
    def __init__(self) -> None:
        self._apps: list[Origin] = []

    @property
    def has_several_apps(self) -> bool:
        return len(self._apps) > 1

    def add_app(self, caller: FrameType) -> int:
        self._apps.append(self.origin(caller))
        return len(self._apps) - 1

    def origin(self, caller: FrameType) -> Origin:
        steps = []
        frame: FrameType | None = caller
        while frame:
            steps.append((code := frame.f_code, frame.f_lasti))
            frame = None if code.co_name == "<module>" else frame.f_back
        return Origin(tuple(steps[::-1]), len(self._apps))

    def for_others(self, app: int, origins: Sequence[Origin | None]) -> set[int]:
        """The positions of the definitions that other calls of this app's factory made."""
        ours = {(id(code), instruction) for code, instruction in self._apps[app].stack}
        owners = {
            position: owner.app
            for position, origin in enumerate(origins)
            if origin
            and (owner := self._owner(origin))
            and (id(owner.factory[0]), owner.factory[1]) in ours
        }
        # A factory may take care to add its tasks only once.
        if app not in owners.values():
            app = min(owners.values(), default=app)
        return {position for position, owner in owners.items() if owner != app}

    def _owner(self, origin: Origin) -> _Owner | None:
        """The app before it or the app after it, whichever was made closer by."""
        found = []
        for app, comes_first in ((origin.apps_before - 1, True), (origin.apps_before, False)):
            made = self._apps[app].stack if 0 <= app < len(self._apps) else ()
            for depth, (theirs, ours) in enumerate(zip(made, origin.stack, strict=False)):
                if theirs[0] is not ours[0]:
                    break
                if theirs[1] != ours[1]:
                    if (theirs[1] < ours[1]) == comes_first:
                        found.append(_Owner(depth, app, theirs))
                    break
        return max(found, key=lambda owner: owner.depth, default=None)
