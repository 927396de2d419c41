"""What a queue's worker and a job's supervisor tell each other.

Jobs go over a socket, which is the supervisor's standard input. Each comes with a file and a pipe.

The file becomes the supervisor's standard output, and both write marked lines to it. A signal would
carry no cause, could be ignored under `nohup`, and would kill a supervisor that is still starting.

The supervisor writes to the pipe when it accepts the job, and closes it when it is done or dies. If
the socket is hung up before that first write, the job was not accepted.
"""

import json
import os
import selectors
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO, NamedTuple

from scheduler_core.system.closing import close_now

# A worker outlives a deploy and starts the new code, so these marks must never change.
_RESULT_MARK = "\0tickboard-verdict:"
_CANCELLED_MARK = b"\0tickboard-given-up:"
_STANDARD_OUTPUT, _STANDARD_ERROR = 1, 2
# How much of a job's output, or of a failed start's, the worker's error quotes.
QUOTED_CHARACTERS = 2000


class Job(NamedTuple):
    run_id: int
    job_id: str
    # The job ends if one of these processes does. The last is the worker's main process.
    workers: list[str]


class Offer(NamedTuple):
    """A job, as its supervisor receives it."""

    job: Job
    # The supervisor was started for this one, and so cannot be too old for it.
    is_first: bool
    output: int
    answer: int

    @contextmanager
    def accepted(self) -> Iterator[None]:
        for stream in (_STANDARD_OUTPUT, _STANDARD_ERROR):
            os.dup2(self.output, stream)
        close_now(self.output)
        with suppress(BrokenPipeError):
            os.write(self.answer, b"+")
        # After an error it stays open until the exit, so that the worker reads the traceback.
        yield
        close_now(self.answer)

    def decline(self) -> None:
        close_now(self.output, self.answer)


class JobResult(NamedTuple):
    """How the job ended, as the worker reports it to its queue."""

    is_failure: bool
    summary: str


def send_job(line: socket.socket, job: Job, output: int, *, is_first: bool) -> "Answer":
    source, sink = os.pipe()
    os.set_blocking(source, False)
    with suppress(ConnectionError):
        socket.send_fds(line, [json.dumps([job, is_first]).encode()], [output, sink])
    close_now(sink)
    return Answer(line, open(source, "rb", 0))


class Answer:
    """The worker's end of a job's pipe."""

    def __init__(self, line: socket.socket, pipe: BinaryIO) -> None:
        self._line, self._pipe = line, pipe
        self.is_accepted = False

    def wait(self) -> None:
        """Until the supervisor is done. After an interruption, it can be called again."""
        if not self.is_accepted:
            _wait_for_any(self._pipe, self._line)
            self.is_accepted = bool(self._pipe.read(1))
        # While there is nothing to read, that gives None.
        while self.is_accepted and self._pipe.read(1) != b"":
            _wait_for_any(self._pipe)

    def close(self) -> None:
        self._pipe.close()


def _wait_for_any(*sources: BinaryIO | socket.socket) -> None:
    # Under gevent a plain read would hold up the worker's other jobs.
    with selectors.DefaultSelector() as selector:
        for source in sources:
            selector.register(source, selectors.EVENT_READ)
        while not selector.select():
            pass


def receive_job(line: socket.socket) -> Offer | None:
    """None if the worker has gone."""
    message, descriptors, _, _ = socket.recv_fds(line, 4096, 2)
    if not message:
        return None
    job, is_first = json.loads(message)
    return Offer(Job(*job), is_first, *descriptors)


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
