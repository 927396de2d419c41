"""The host-wide extensions that our addresses are exempt from. None of them decides who gets in."""

import inspect
import threading
from collections.abc import Callable, Iterator
from functools import wraps
from typing import Any, NamedTuple

from flask import Blueprint, Flask, request

_changing = threading.Lock()


class _Guest(NamedTuple):
    app: Flask
    blueprint: Blueprint
    view: Callable[..., object]

    def spared(self, hook: Callable[[], Any]) -> Callable[[], Any]:
        """The hook, for all requests but ours."""
        return wraps(hook)(lambda: None if request.blueprint == self.blueprint.name else hook())


def exempt(app: Flask, blueprint: Blueprint, view: Callable[..., object]) -> None:
    guest = _Guest(app, blueprint, view)
    for extension in {id(each): each for each in _extensions(app)}.values():
        # By name, so that none is imported. The host may have a subclass.
        for kind in type(extension).__mro__:
            if exemption := _EXEMPTIONS.get((kind.__module__.partition(".")[0], kind.__name__)):
                with _changing:
                    exemption(extension, guest)


def _extensions(app: Flask) -> Iterator[object]:
    for registered in list(app.extensions.values()):
        yield from registered if isinstance(registered, set) else [registered]
    # Some register nothing but their hooks.
    for hooks in (app.before_request_funcs, app.after_request_funcs):
        yield from map(_owner, hooks.get(None, ()))


def _owner(hook: Callable[..., object]) -> object:
    return getattr(inspect.unwrap(hook), "__self__", None)


def _from_csrf(protection: Any, guest: _Guest) -> None:
    """The dashboard has tokens of its own, and no cookie counts in the API."""
    protection.exempt(guest.view)


def _from_rate_limits(limiter: Any, guest: _Guest) -> None:
    """Pages and monitors poll. A limit that the host puts on our blueprint itself still holds."""
    limiter.exempt(guest.view)
    manager = getattr(limiter, "limit_manager", None)
    if manager and manager.blueprint_limits(guest.app, guest.blueprint.name):
        return
    # Exemptions do not reach the limits that stand in for a dead storage, nor 3.5's meta limits.
    hooks = guest.app.before_request_funcs[None]
    for index, hook in enumerate(hooks):
        if _owner(hook) is limiter:
            hooks[index] = guest.spared(hook)


def _from_toolbar(toolbar: Any, guest: _Guest) -> None:
    """Our CSP blocks the style that hides it, so each page would show the app's configuration."""
    toolbar._show_toolbar = guest.spared(toolbar._show_toolbar)


def _from_minifying(minifier: Any, guest: _Guest) -> None:
    """It would rewrite our scripts, and the blanks in what a task printed."""
    minifier.bypass = [*minifier.bypass, rf"^{guest.blueprint.name}\."]


_EXEMPTIONS: dict[tuple[str, str], Callable[[Any, _Guest], None]] = {
    ("flask_debugtoolbar", "DebugToolbarExtension"): _from_toolbar,
    ("flask_limiter", "Limiter"): _from_rate_limits,
    ("flask_minify", "Minify"): _from_minifying,
    ("flask_seasurf", "SeaSurf"): _from_csrf,
    ("flask_wtf", "CSRFProtect"): _from_csrf,
}
