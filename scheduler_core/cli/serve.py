"""`serve`: gunicorn and `work`, as two children that start and end together."""

import errno
import socket
import time

import click

from scheduler_core.access.accounts import has_accounts
from scheduler_core.cli.options import number_option, pass_engine
from scheduler_core.cli.printing import warn
from scheduler_core.cli.user import host_decides, offer_first_account
from scheduler_core.engine import Engine
from scheduler_core.settings import url_prefix
from scheduler_core.system.child_group import ChildGroup
from scheduler_core.system.code_changes import loaded_files
from scheduler_core.system.web_server import WebServer, run_gunicorn

_SCHEDULER = "scheduler"
_SECONDS_FOR_REQUESTS = 3


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@number_option("--port", 8000, 0, 65535, "The port to listen on.")
@click.option("--listener", type=int, nargs=2, hidden=True)
@pass_engine
def serve(engine: Engine, host: str, port: int, listener: tuple[int, int] | None) -> None:
    """Serve the app and its dashboard on gunicorn, and tick every minute.

    While there is no account, it prints a one-time link that makes the first. SIGTERM or Ctrl-C
    ends both parts, as `work` describes. If either part dies, it ends the other and exits 1.

    When the app's code changes, the web server is started again, so it has what the ticks have.
    """
    directory = engine.flask_command.deploy_safe_directory
    if listener:
        run_gunicorn(engine.app, directory, *listener)
        return
    with _listen(host, port) as bound:
        shown = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(
            host, f"[{host}]" if ":" in host else host
        )
        address = f"http://{shown}:{bound.getsockname()[1]}{url_prefix(engine.app)}"
        # An unusable database ends the command here, before anything has started.
        is_closed = not has_accounts(engine) and not host_decides(engine)
        children = ChildGroup[object](engine.app, engine.flask_command, engine.settings)
        click.echo(f"The dashboard is at {address}/")
        if is_closed:
            offer_first_account(engine, engine.settings.public_url or address)
        web_server = WebServer(children, bound, loaded_files(engine.app, directory), warn)
        children.start(_SCHEDULER, ["work"])
        failure = _wait_for_stop(children, web_server)
    # The port is closed first, since live runs may take a while to end.
    kill_at = time.monotonic() + _SECONDS_FOR_REQUESTS
    while not children.is_empty:
        if time.monotonic() >= kill_at:
            web_server.kill()
        time.sleep(0.1)
        list(children.ended())
    if failure:
        raise click.ClickException(failure)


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


def _wait_for_stop(children: ChildGroup[object], web_server: WebServer) -> str | None:
    """Returns what went wrong, unless a signal asked for the stop."""
    while not children.is_stopping:
        web_server.poll()
        time.sleep(0.1)
        for label, code in children.ended():
            is_fatal = label is _SCHEDULER or not web_server.survives_end_of(label)
            if is_fatal and not children.is_stopping:
                children.stop()
                name = "scheduler" if label is _SCHEDULER else "web server"
                how = f"exit code {code}" if code >= 0 else f"signal {-code}"
                return f"The {name} ended with {how}, so the rest was stopped."
    return None
