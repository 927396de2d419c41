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


class Addition(NamedTuple):
    origin: Origin
    # Tells apart the tasks that one line adds. None for defaults.
    label: str | None

    @property
    def key(self) -> tuple[int, int, str | None]:
        code, instruction = self.origin.stack[-1]
        # Hashing a code object would read all of it.
        return id(code), instruction, self.label


class Factories:
    def __init__(self) -> None:
        self.apps: list[Origin] = []

    def add_app(self, caller: FrameType) -> int:
        self.apps.append(self.origin(caller))
        return len(self.apps) - 1

    def origin(self, caller: FrameType) -> Origin:
        steps = []
        frame: FrameType | None = caller
        while frame:
            steps.append((code := frame.f_code, frame.f_lasti))
            frame = None if code.co_name == "<module>" else frame.f_back
        return Origin(tuple(steps[::-1]), len(self.apps))

    def for_others(self, app: int, additions: Sequence[Addition]) -> set[int]:
        """The positions of the additions that belong to other apps only.

        If several calls of the factory made the same addition, the app gets its own call's, or else
        the first. One that only another call made is left out if the same function ran again
        without making it. All others stay, since a factory may add something only once on purpose.
        """
        early = {each.key for each in additions if each.origin.apps_before == 0}
        owners = [self._owner(each.origin, each.key in early) for each in additions]
        calls: dict[object, set[int]] = {}
        for each, owner in zip(additions, owners, strict=True):
            if owner is not None:
                calls.setdefault(each.key, set()).add(owner)
        own = [each for each, owner in zip(additions, owners, strict=True) if owner == app]
        repeats_tasks = any(each.label is not None and len(calls[each.key]) > 1 for each in own)
        ran_again = {each.key[0] for each in own} if repeats_tasks else set()
        return {
            position
            for position, (each, owner) in enumerate(zip(additions, owners, strict=True))
            if owner not in (None, app)
            and (
                app in calls[each.key] or owner != min(calls[each.key]) or each.key[0] in ran_again
            )
        }

    def _owner(self, origin: Origin, is_early: bool) -> int | None:
        """The app made just before or just after it, whichever shares more of its call stack.

        `is_early` says that this definition was also made before there was any app.
        """
        depths = {}
        for app, comes_first in ((origin.apps_before - 1, True), (origin.apps_before, False)):
            made = self.apps[app].stack if 0 <= app < len(self.apps) else ()
            depth, in_order = -1, comes_first != is_early
            for theirs, ours in zip(made, origin.stack, strict=False):
                if theirs[0] is not ours[0]:
                    break
                depth += 1
                if theirs[1] != ours[1]:
                    in_order = (theirs[1] < ours[1]) == comes_first
                    break
            if in_order and depth >= 0 and made[depth][0].co_name != "<module>":
                depths[app] = depth
        return max(depths, key=depths.__getitem__, default=None)
