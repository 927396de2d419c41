"""The current user's crontab, through the `crontab` program. Every byte is kept.

python-crontab is no use here: it rewrites the lines that it did not change.
"""

import fcntl
import os
import re
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from scheduler_core.crontab.machine import own_home
from scheduler_core.errors import RefusedError

# Vixie's cron and its heirs, and BusyBox.
_NO_CRONTAB = re.compile(rb"no crontab for|can't open '[^']*': No such file")
_TIMEOUT_SECONDS = 20


def read() -> str:
    done = _crontab("-l")
    if done.returncode == 0 and b"\\r" in done.stdout:
        # Debian's -l prints a carriage return as \r. An editor is shown the real bytes.
        shown = _crontab("-e")
        if shown.stdout.replace(b"\r", b"\\r") != done.stdout.replace(b"\r", b"\\r"):
            raise RefusedError(
                "`crontab -l` shows \\r, which may stand for a carriage return, and `crontab -e` "
                "does not tell which. Add the line that `flask schedule crontab show` prints."
            )
        return os.fsdecode(shown.stdout)
    if done.returncode == 0:
        return os.fsdecode(done.stdout)
    # Any other failure must not pass for an empty crontab, which would then be written back.
    if _NO_CRONTAB.search(done.stderr):
        return ""
    raise RefusedError(f"The crontab cannot be read: {_error_text(done)}")


def write(text: str) -> None:
    done = _crontab("-", given=os.fsencode(text))
    if done.returncode:
        raise RefusedError(f"The crontab is unchanged. `crontab` said: {_error_text(done)}")


@contextmanager
def editing() -> Iterator[None]:
    """Keeps two deploys from writing over each other's line. `crontab` has no lock of its own."""
    with ExitStack() as stack:
        with suppress(OSError):
            home = os.open(own_home(), os.O_RDONLY)
            stack.callback(os.close, home)
            fcntl.flock(home, fcntl.LOCK_EX)
        yield


def _crontab(argument: str, given: bytes = b"") -> "subprocess.CompletedProcess[bytes]":
    try:
        return subprocess.run(
            ["crontab", argument],
            input=given,
            capture_output=True,
            env={**os.environ, "LC_ALL": "C", "VISUAL": "cat", "EDITOR": "cat"},
            timeout=_TIMEOUT_SECONDS,
        )
    except FileNotFoundError:
        raise RefusedError(
            "There is no `crontab` program here. Install cron, or run `flask schedule work`."
        ) from None
    except (OSError, subprocess.TimeoutExpired) as error:
        raise RefusedError(f"`crontab` did not work: {error}") from None


def _error_text(done: "subprocess.CompletedProcess[bytes]") -> str:
    output = (done.stderr or done.stdout).decode(errors="replace")
    return " ".join(output.split()) or f"exit code {done.returncode}"
