"""Links to the dashboard's pages, as the browser must ask for them through any proxy."""

import re
from typing import Any
from urllib.parse import quote, urlencode

from flask import current_app, request

from scheduler_core.web.blueprints import DASHBOARD
from scheduler_core.web.context import current

_SUB_PATH = re.compile(r"(/[\w~-][\w.~-]*)+", re.ASCII)


def url_for(endpoint: str, /, **values: Any) -> str:
    """Flask's `url_for` for one of our pages, such as ".runs". Empty values are left out.

    Flask's own would miss X-Forwarded-Prefix, and would run the host's `url_defaults` functions.
    """
    environ = request.environ
    if "scheduler.urls" not in environ:
        environ["scheduler.urls"] = current_app.url_map.bind("", quote(_sub_path()))
    return str(environ["scheduler.urls"].build(DASHBOARD + endpoint, _filled(values)))


def base_url() -> str:
    """The dashboard's own address, with no slash at the end."""
    return quote(_sub_path() + current.prefix)


def this_path() -> str:
    """This page's path and query below the dashboard's address, as a form's `next` holds them."""
    return _with_query(request.args.to_dict())


def url_with(**changes: Any) -> str:
    """This page, with other values in its query."""
    return base_url() + _with_query(_filled(request.args.to_dict() | changes))


def next_url() -> str:
    """The page that the form names as `next`, which can only be one of ours."""
    path = request.values.get("next", "")
    return base_url() + (path if re.fullmatch(r"/(\w[\w/-]*)?(\?[!-~]*)?", path) else "/")


def _with_query(query: dict[str, Any]) -> str:
    path = quote(request.path.removeprefix(current.prefix) or "/")
    return f"{path}?{urlencode(query)}" if query else path


def _filled(values: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value}


def _sub_path() -> str:
    """What a proxy took off the path. A client that forges the header misleads only itself."""
    forwarded = request.headers.get("X-Forwarded-Prefix", "").rstrip("/")
    return request.script_root or (forwarded if _SUB_PATH.fullmatch(forwarded) else "")
