"""What a queue's worker and a job's supervisor tell each other.

Both write marked lines to one file, which is the supervisor's standard output. A signal would
carry no cause, could be ignored under `nohup`, and would kill a supervisor that is still starting.
"""

import json
import os
from contextlib import suppress
from typing import NamedTuple

# A worker outlives a deploy and starts the new code, so these marks must never change.
_RESULT_MARK = "\0tickboard-verdict:"
_CANCELLED_MARK = b"\0tickboard-given-up:"
_STANDARD_OUTPUT = 1
# How much of a job's output, or of a failed start's, the worker's error quotes.
QUOTED_CHARACTERS = 2000


class JobResult(NamedTuple):
    """How the job ended, as the worker reports it to its queue."""

    is_failure: bool
    summary: str


def send_result(result: JobResult) -> None:
    # Not through `sys.stdout`, which the app may have replaced.
    os.write(_STANDARD_OUTPUT, f"{_RESULT_MARK}{json.dumps(result)}\n".encode())


def split_result(printed: str) -> tuple[str, JobResult | None]:
    """What the supervisor printed before its result, and the result."""
    before, found, rest = printed.partition(_RESULT_MARK)
    return before, JobResult(*json.loads(rest.partition("\n")[0])) if found else None


def send_cancellation(descriptor: int, cause: str) -> None:
    os.write(descriptor, _CANCELLED_MARK + cause.encode() + b"\n")


class CancellationReader:
    """Reads, in the supervisor, what `send_cancellation` writes in the worker."""

    def __init__(self) -> None:
        self._offset = 0

    def read(self) -> str | None:
        """Why the worker has cancelled the job, if it has."""
        new = b""
        # A supervisor that was started by hand writes to a terminal or a pipe.
        with suppress(OSError):
            unread = os.fstat(_STANDARD_OUTPUT).st_size - self._offset
            new = os.pread(_STANDARD_OUTPUT, unread, self._offset)
        self._offset += len(new)
        _, found, rest = new.partition(_CANCELLED_MARK)
        return rest.partition(b"\n")[0].decode(errors="replace") if found else None
