"""Limiting the size of a request's body."""

from flask import request
from werkzeug.exceptions import RequestEntityTooLarge
from werkzeug.wsgi import LimitedStream, get_input_stream


def read_body(largest: int) -> None:
    """Read a POST's body into the request, or raise RequestEntityTooLarge.

    `request.max_content_length` will not do: Flask 3.0 cannot set it, and a chunked body that
    is longer is cut short in silence.
    """
    if request.method != "POST":
        return
    if (request.content_length or 0) > largest:
        raise RequestEntityTooLarge
    # A hook of the host may have opened the stream. If none has, its own limit is not for us.
    stream = vars(request).get("stream") or get_input_stream(request.environ)
    vars(request)["stream"] = LimitedStream(stream, largest + 1, is_max=True)
    if len(request.get_data()) > largest:
        raise RequestEntityTooLarge
