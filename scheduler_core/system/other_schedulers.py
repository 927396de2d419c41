"""A scheduler that the app starts at import, and which so runs in each of our processes too."""

import gc
import sys
import threading


def running_here() -> str | None:
    """Its name. Imports nothing, and costs nothing in an app that has none."""
    if base := sys.modules.get("apscheduler.schedulers.base"):
        for candidate in gc.get_objects():
            # Not isinstance(), which would make a proxy look for its object.
            is_scheduler = base.BaseScheduler in type(candidate).__mro__
            if is_scheduler and candidate.state == base.STATE_RUNNING:
                return "APScheduler"
    # That package has no thread of its own, so the app's is taken to drive it.
    default = getattr(sys.modules.get("schedule"), "default_scheduler", None)
    if getattr(default, "jobs", None) and threading.active_count() > 1:
        return "the `schedule` package"
    return None
