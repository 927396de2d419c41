"""Exempting our addresses from the host's extensions, such as its CSRF check and rate limits.

None of these decides who gets in. The host's own hooks still run, so its login covers us too.
"""

import inspect
import threading
from collections.abc import Callable, Iterator, Sequence
from functools import wraps
from typing import Any, NamedTuple

from flask import Flask, request

from scheduler_core.web.blueprints import UNKNOWN

_changing = threading.Lock()


class _Ours(NamedTuple):
    app: Flask
    blueprint: str
    views: Sequence[Callable[..., object]]

    def skipping(self, hook: Callable[[], Any]) -> Callable[[], Any]:
        """The hook, for all requests but ours."""
        return wraps(hook)(lambda: None if request.blueprint == self.blueprint else hook())


def exempt(app: Flask, blueprint: str) -> None:
    views = [view for name, view in app.view_functions.items() if name.startswith(f"{blueprint}.")]
    ours = _Ours(app, blueprint, views)
    for extension in {id(each): each for each in _extensions(app)}.values():
        # By name, so that none is imported. The host may have a subclass.
        for kind in type(extension).__mro__:
            if exemption := _EXEMPTIONS.get((kind.__module__.partition(".")[0], kind.__name__)):
                with _changing:
                    exemption(extension, ours)


def _extensions(app: Flask) -> Iterator[object]:
    for registered in list(app.extensions.values()):
        yield from registered if isinstance(registered, set) else [registered]
    # Some register nothing but their hooks.
    for hooks in (app.before_request_funcs, app.after_request_funcs):
        yield from map(_owner, hooks.get(None, ()))


def _owner(hook: Callable[..., object]) -> object:
    return getattr(inspect.unwrap(hook), "__self__", None)


def _from_csrf(protection: Any, ours: _Ours) -> None:
    """The dashboard has tokens of its own, and no cookie counts in the API."""
    for view in ours.views:
        protection.exempt(view)


def _from_rate_limits(limiter: Any, ours: _Ours) -> None:
    """Pages and monitors poll. A limit that the host puts on our blueprint itself still holds."""
    for view in ours.views:
        limiter.exempt(view)
    manager = getattr(limiter, "limit_manager", None)
    if manager and manager.blueprint_limits(ours.app, ours.blueprint):
        # The limiter counts each endpoint apart, but this limit is for all of ours together.
        identify, shared = limiter.identify_request, f"{ours.blueprint}.{UNKNOWN}"
        limiter.identify_request = lambda: (
            shared if request.blueprint == ours.blueprint else identify()
        )
        return
    # Exemptions do not reach the limits that stand in for a dead storage, nor 3.5's meta limits.
    hooks = ours.app.before_request_funcs[None]
    for index, hook in enumerate(hooks):
        if _owner(hook) is limiter:
            hooks[index] = ours.skipping(hook)


def _from_toolbar(toolbar: Any, ours: _Ours) -> None:
    """Our CSP blocks the style that hides it, so each page would show the app's configuration."""
    toolbar._show_toolbar = ours.skipping(toolbar._show_toolbar)


def _from_minifying(minifier: Any, ours: _Ours) -> None:
    """It would rewrite our scripts, and the blanks in what a task printed."""
    minifier.bypass = [*minifier.bypass, rf"^{ours.blueprint}\."]


_EXEMPTIONS: dict[tuple[str, str], Callable[[Any, _Ours], None]] = {
    ("flask_debugtoolbar", "DebugToolbarExtension"): _from_toolbar,
    ("flask_limiter", "Limiter"): _from_rate_limits,
    ("flask_minify", "Minify"): _from_minifying,
    ("flask_seasurf", "SeaSurf"): _from_csrf,
    ("flask_wtf", "CSRFProtect"): _from_csrf,
}
