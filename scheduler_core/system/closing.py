"""Closing a pipe or a socket so that its other end learns of it at once."""

import os
import socket
from contextlib import suppress


def close_now(*descriptors: int) -> None:
    """gevent's `os.close` waits for a turn of its loop, which a busy process may not take."""
    for fd in descriptors:
        os.closerange(fd, fd + 1)


def hang_up(line: socket.socket) -> None:
    """`close` alone tells nothing while another process has inherited the socket."""
    with suppress(OSError):
        line.shutdown(socket.SHUT_RDWR)
