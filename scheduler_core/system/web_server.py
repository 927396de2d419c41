"""The web server of `serve`: gunicorn in a child, which a new one replaces after a deploy."""

import contextvars
import json
import math
import os
import socket
import time
from collections.abc import Callable
from pathlib import Path

from flask import Flask

from scheduler_core.system.child_group import ChildGroup
from scheduler_core.system.code_changes import CodeChanges, loaded_files

_GUNICORN = {
    "worker_class": "gthread",
    "workers": 1,
    "threads": 8,
    # For the requests of a server that is replaced. `serve` is quicker when it stops.
    "graceful_timeout": 30,
    "loglevel": "warning",
    # It would record the token of the first-account link.
    "accesslog": None,
    # All instances on a machine would share its one path. Older releases have no such socket.
    "control_socket_disable": True,
}
_LOOK_SECONDS = 2
# The fault may be in a file that the old code never loaded, or be no fault of the code.
_TRY_AGAIN_SECONDS = 60


def run_gunicorn(app: Flask, directory: Path, listener: int, report: int) -> None:
    """In the child. The list of its files tells `serve` that it has loaded the app."""
    from gunicorn.app.base import BaseApplication

    class Server(BaseApplication):  # type: ignore[misc]
        def load_config(self) -> None:
            for key, value in {**_GUNICORN, "bind": f"fd://{listener}"}.items():
                if key in self.cfg.settings:
                    self.cfg.set(key, value)

        def load(self) -> Flask:
            return app

    with open(report, "w") as file:
        file.write(f"{json.dumps(loaded_files(app, directory))}\n")
    # Away from the app context that `flask` pushed, or requests could come to share its `g`.
    contextvars.Context().run(Server().run)


class _Child:
    def __init__(self, children: ChildGroup[object], listener: socket.socket) -> None:
        ours, its = os.pipe()
        self._pipe, self._report = open(ours, "rb", buffering=0), b""  # noqa: SIM115
        os.set_blocking(ours, False)
        fds = [listener.fileno(), its]
        try:
            children.start(self, ["serve", "--listener", *map(str, fds)], pass_fds=fds)
        finally:
            os.close(its)

    def loaded_files(self) -> list[str] | None:
        """None until it has loaded the app."""
        self._report += self._pipe.read() or b""
        return list(json.loads(self._report)) if self._report.endswith(b"\n") else None

    def close(self) -> None:
        self._pipe.close()


class WebServer:
    """The old child serves until the new one has loaded, so no connection is refused."""

    def __init__(
        self,
        children: ChildGroup[object],
        listener: socket.socket,
        files: list[str],
        warn: Callable[[str], None],
    ) -> None:
        self._children, self._listener, self._warn = children, listener, warn
        self._changes = CodeChanges(files)
        self._serving: _Child | None = None
        self._loading: _Child | None = _Child(children, listener)
        self._replaced: set[object] = set()
        self._look_at = 0.0
        self._try_again_at = math.inf

    def poll(self) -> None:
        if self._loading and (files := self._loading.loaded_files()) is not None:
            self._changes.watch(files)
            self._loading.close()
            if self._serving:
                self._children.terminate(self._serving)
                self._replaced.add(self._serving)
                self._warn("The code has changed, so the web server was started again.")
            self._serving, self._loading = self._loading, None
        if self._serving and (now := time.monotonic()) >= self._look_at:
            self._look_at = now + _LOOK_SECONDS
            if self._changes.has_settled() or now >= self._try_again_at:
                self._start_again()

    def kill(self) -> None:
        for child in (self._serving, self._loading, *self._replaced):
            self._children.kill(child)

    def survives_end_of(self, label: object) -> bool:
        self._replaced.discard(label)
        if self._loading and label is self._loading:
            self._loading.close()
            self._loading = None
            if self._serving and not self._children.is_stopping:
                self._give_up("The changed code did not load")
        return self._serving is not None and label is not self._serving

    def _start_again(self) -> None:
        if self._loading:
            self._children.kill(self._loading)
            self._loading.close()
        self._loading, self._try_again_at = None, math.inf
        try:
            self._loading = _Child(self._children, self._listener)
        except OSError as error:
            self._give_up(f"The changed code could not be started ({error.strerror})")

    def _give_up(self, problem: str) -> None:
        self._try_again_at = time.monotonic() + _TRY_AGAIN_SECONDS
        self._warn(f"{problem}, so the web server goes on with the old code.")
