"""The stylesheet, scripts and icon, under addresses that change with their content."""

import hashlib
import mimetypes
from functools import cache
from pathlib import Path

from werkzeug.wrappers import Response

from scheduler_core.errors import NotFoundError
from scheduler_core.web.links import url_for

_FOLDER = Path(__file__).parents[1] / "static"


@cache
def _files() -> dict[str, bytes]:
    paths = (path for path in _FOLDER.rglob("*") if path.suffix in (".css", ".js", ".svg"))
    return {path.relative_to(_FOLDER).as_posix(): path.read_bytes() for path in paths}


@cache
def _version(file: str) -> str:
    return hashlib.blake2b(_files()[file], digest_size=6).hexdigest()


@cache
def version_of_all() -> str:
    """An open page that finds another one here loads itself anew."""
    return hashlib.blake2b(
        "".join(map(_version, sorted(_files()))).encode(), digest_size=6
    ).hexdigest()


def url(file: str) -> str:
    return url_for(".asset", file=file, v=_version(file))


def send(file: str) -> Response:
    if file not in _files():
        raise NotFoundError("The dashboard has no such file.")
    headers = {"Cache-Control": "public, max-age=31536000, immutable"}
    return Response(_files()[file], mimetype=mimetypes.guess_type(file)[0], headers=headers)
