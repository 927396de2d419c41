"""What a queue's worker and a job's supervisor tell each other.

Both write marked lines to one file, which is the supervisor's standard output. A signal would
carry no cause, could be ignored under `nohup`, and would kill a supervisor that is still starting.
"""

import json
import os
from contextlib import suppress
from typing import NamedTuple

_VERDICT_MARK = "\0tickboard-verdict:"
_GIVEN_UP_MARK = b"\0tickboard-given-up:"
_STANDARD_OUTPUT = 1


class Verdict(NamedTuple):
    """The supervisor's last word."""

    is_failure: bool
    summary: str


def send_verdict(verdict: Verdict) -> None:
    # Past `sys.stdout`, which the app may have replaced.
    os.write(_STANDARD_OUTPUT, f"{_VERDICT_MARK}{json.dumps(verdict)}\n".encode())


def split_verdict(printed: str) -> tuple[str, Verdict | None]:
    """What the supervisor printed before its verdict, and the verdict."""
    said, found, rest = printed.partition(_VERDICT_MARK)
    return said, Verdict(*json.loads(rest.partition("\n")[0])) if found else None


def give_up(descriptor: int, cause: str) -> None:
    os.write(descriptor, _GIVEN_UP_MARK + cause.encode() + b"\n")


class WorkerNotices:
    """The supervisor's side of `give_up`."""

    def __init__(self) -> None:
        self._offset = 0

    def given_up_for(self) -> str | None:
        new = b""
        # Started by hand, it has a terminal or a pipe there.
        with suppress(OSError):
            unread = os.fstat(_STANDARD_OUTPUT).st_size - self._offset
            new = os.pread(_STANDARD_OUTPUT, unread, self._offset)
        self._offset += len(new)
        _, found, rest = new.partition(_GIVEN_UP_MARK)
        return rest.partition(b"\n")[0].decode(errors="replace") if found else None
