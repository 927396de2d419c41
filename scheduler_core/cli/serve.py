"""`serve`: gunicorn and `work`, as two children that start and end together."""

import contextvars
import errno
import socket
import time

import click
from flask import Flask

from scheduler_core.access.accounts import has_accounts
from scheduler_core.cli.options import number_option, pass_engine
from scheduler_core.cli.user import host_decides, offer_first_account
from scheduler_core.engine import Engine
from scheduler_core.settings import url_prefix
from scheduler_core.system.child_group import ChildGroup

_GUNICORN = {
    "worker_class": "gthread",
    "workers": 1,
    "threads": 8,
    "graceful_timeout": 3,
    "loglevel": "warning",
    # It would record the token of the first-account link.
    "accesslog": None,
    # All instances on a machine would share its one path. Older releases have no such socket.
    "control_socket_disable": True,
}


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@number_option("--port", 8000, 0, 65535, "The port to listen on.")
@click.option("--listener", type=int, hidden=True)
@pass_engine
def serve(engine: Engine, host: str, port: int, listener: int | None) -> None:
    """Serve the app and its dashboard on gunicorn, and tick every minute.

    While there is no account, it prints a one-time link that makes the first. SIGTERM or Ctrl-C
    ends both parts, as `work` describes. If either part dies, it ends the other and exits 1.
    """
    if listener is not None:
        _run_gunicorn(engine.app, listener)
        return
    with _listen(host, port) as bound:
        shown = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(
            host, f"[{host}]" if ":" in host else host
        )
        address = f"http://{shown}:{bound.getsockname()[1]}{url_prefix(engine.app)}"
        # An unusable database ends the command here, before anything has started.
        is_closed = not has_accounts(engine) and not host_decides(engine)
        children = ChildGroup[str](engine.app, engine.flask_command, engine.settings)
        click.echo(f"The dashboard is at {address}/")
        if is_closed:
            offer_first_account(engine, engine.settings.public_url or address)
        fd = bound.fileno()
        children.start("web server", ["serve", "--listener", str(fd)], pass_fds=[fd])
    children.start("scheduler", ["work"])
    _wait_for(children)


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            problem = f"Port {port} on {host} is in use. Choose another with --port."
        else:
            problem = f"Cannot listen on {host}, port {port}: {error.strerror}"
        raise click.ClickException(problem) from None
    # gunicorn sets this only on sockets that it binds. Without it a small answer waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _wait_for(children: ChildGroup[str]) -> None:
    failure = None
    while not children.is_empty:
        time.sleep(0.1)
        for name, code in children.ended():
            if not children.is_stopping:
                how = f"exit code {code}" if code >= 0 else f"signal {-code}"
                failure = f"The {name} ended with {how}, so the rest was stopped."
                children.stop()
    if failure:
        raise click.ClickException(failure)


def _run_gunicorn(app: Flask, listener: int) -> None:
    from gunicorn.app.base import BaseApplication

    class Server(BaseApplication):  # type: ignore[misc]
        def load_config(self) -> None:
            for key, value in {**_GUNICORN, "bind": f"fd://{listener}"}.items():
                if key in self.cfg.settings:
                    self.cfg.set(key, value)

        def load(self) -> Flask:
            return app

    # Away from the app context that `flask` pushed, or requests could come to share its `g`.
    contextvars.Context().run(Server().run)
