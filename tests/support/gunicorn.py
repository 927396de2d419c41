"""Serving a project on whichever release of gunicorn is installed."""

import socket

from gunicorn import config

from tests.support.project import BIN

# From version 25.1, all of a user's gunicorns would share one socket in the home folder.
NO_CONTROL_SOCKET = ["--no-control-socket"] if hasattr(config, "ControlSocketDisable") else []


def start_gunicorn(project, app="app:app", workers=1):
    """Returns its address at once: connections wait in the socket until it has booted."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        fd = listener.fileno()
        options = ["--bind", f"fd://{fd}", "--threads", "4", "--workers", str(workers)]
        project.start(BIN / "gunicorn", app, *options, *NO_CONTROL_SOCKET, pass_fds=[fd])
        return f"http://127.0.0.1:{listener.getsockname()[1]}"
