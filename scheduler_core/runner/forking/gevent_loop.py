"""gevent's event loop, which gevent itself renews in a fork once it has patched `os`."""

import gc
import os
import sys
import threading
from contextlib import suppress
from functools import partial
from typing import Any

from scheduler_core.runner.forking import threads
from scheduler_core.runner.forking.descriptors import open_descriptors
from scheduler_core.runner.forking.obstacle import Obstacle

_LOOP_KINDS = ("anon_inode:[eventpoll]", "anon_inode:[eventfd]")


def start_loop() -> set[int]:
    """Returns the loop's descriptors, if a fork may keep them. None in an app without gevent."""
    monkey: Any = sys.modules.get("gevent.monkey")
    if not (monkey and monkey.saved):
        return set()
    # Else the supervisor's first sleep would start it, after the app was found fit to fork.
    # A turn of the loop also completes each `os.close`, which gevent puts off until then.
    sys.modules["gevent"].sleep(0.001)
    loop = sys.modules["gevent"].get_hub().loop
    if not (monkey.is_module_patched("os") and "libev" in type(loop).__module__):
        return set()
    found: dict[str, list[int]] = {kind: [] for kind in _LOOP_KINDS}
    for fd in open_descriptors():
        with suppress(OSError):
            found.get(os.readlink(f"/proc/self/fd/{fd}"), []).append(fd)
    # Of several, nothing tells which is the loop's.
    return {each[0] for each in found.values() if len(each) == 1}


def find_greenlet() -> Obstacle | None:
    """One that has not ended would go on from the same place in every fork."""
    gevent: Any = sys.modules.get("gevent")
    for each in gc.get_objects() if gevent else ():
        if issubclass(type(each), gevent.Greenlet) and not each.dead:
            return Obstacle("spawns a gevent greenlet", partial(_work_of, each))
    return None


def _work_of(greenlet: Any) -> Any:
    """Its function, or that of the thread which it stands for."""
    function = getattr(greenlet, "_run", None)
    owner = getattr(function, "__self__", None)
    if isinstance(owner, threading.Thread):
        return threads.work_of(owner)
    return getattr(function, "__func__", function)
