"""In a queue's worker: the `flask` processes that supervise its jobs, one job at a time.

A supervisor shares nothing with the worker, so a job behaves the same in any worker and any pool.
It may agree to take the next job too, which then costs a fork and not a start of the app.
"""

import _thread
import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import IO, TYPE_CHECKING, Any

from scheduler_core.queues.worker_protocol import Job, send_cancellation, send_job
from scheduler_core.settings import parse_launcher
from scheduler_core.system.closing import hang_up
from scheduler_core.system.command_line import launcher_command

if TYPE_CHECKING:
    from scheduler_core.engine import Engine

# Those of this worker that have no job. A pool of threads may have several.
_idle: "list[_Supervisor]" = []


def hand_over(engine: "Engine | None", job: Job) -> str:
    """Wait until a supervisor has done the job, and return all that it printed."""
    while True:
        supervisor = _take_idle() or _Supervisor(engine)
        try:
            printed = supervisor.give(job)
        except BaseException:
            supervisor.close()
            raise
        if printed is not None:
            _idle.append(supervisor)
            return printed
        supervisor.close()


@contextmanager
def kept_across_fork(engine: "Engine") -> Iterator[None]:
    """For a worker that forks for each job: the supervisor must be its own, to outlast the fork."""
    # If none can be started, the fork tries too, and the job fails with the cause.
    with suppress(OSError):
        _idle.append(_take_idle() or _Supervisor(engine))
    try:
        yield
    finally:
        for supervisor in _idle:
            supervisor.forget_boot_output()


def end_own_supervisors(**_: Any) -> None:
    """Before a process of the worker exits. In a container, nothing might reap them later."""
    for supervisor in [each for each in _idle if each.parent == os.getpid()]:
        supervisor.close()
        supervisor.process.wait()


def _take_idle() -> "_Supervisor | None":
    with suppress(IndexError):
        while not (supervisor := _idle.pop()).may_take_a_job():
            supervisor.close()
        return supervisor
    return None


class _Supervisor:
    def __init__(self, engine: "Engine | None") -> None:
        launcher, options = _how_to_start(engine)
        # A file and not a pipe, so that the supervisor outlives us and can record that we died.
        self._boot_output: IO[bytes] | None = tempfile.TemporaryFile()  # noqa: SIM115
        self._line, its_end = socket.socketpair()
        with its_end:
            self.process = subprocess.Popen(
                [*launcher, "schedule", "queue", "supervise"],
                stdin=its_end.fileno(),
                stdout=self._boot_output,
                stderr=self._boot_output,
                start_new_session=True,
                **options,
            )
        self._line.setblocking(False)
        self.parent = os.getpid()
        # Not a `Thread`: under gevent that would go on in the worker's forks, and fail there.
        _thread.start_new_thread(self._reap, ())

    def _reap(self) -> None:
        """It ends when it chooses, and must not stay as a zombie."""
        self.process.wait()
        if os.getpid() == self.parent:
            hang_up(self._line)

    def may_take_a_job(self) -> bool:
        """It never writes to the line, so that is readable only once it has closed its end."""
        try:
            self._line.recv(1)
        except BlockingIOError:
            return True
        except OSError:
            pass
        return self._boot_output is not None

    def give(self, job: Job) -> str | None:
        """None if it declined, which a supervisor cannot do with its first job."""
        boot_output, self._boot_output = self._boot_output, None
        with boot_output or tempfile.TemporaryFile() as printed:
            answer = send_job(self._line, job, printed.fileno(), is_first=bool(boot_output))
            with closing(answer):
                try:
                    answer.wait()
                except BaseException as error:
                    send_cancellation(printed.fileno(), _describe_cancellation(error))
                    answer.wait()
                    raise
            if not (answer.is_accepted or boot_output):
                return None
            size = os.fstat(printed.fileno()).st_size
            return os.pread(printed.fileno(), size, 0).decode(errors="replace")

    def forget_boot_output(self) -> None:
        if self._boot_output:
            self._boot_output.close()
            self._boot_output = None

    def close(self) -> None:
        self._line.close()


def _describe_cancellation(interruption: BaseException) -> str:
    """A worker cancels a job by raising in it, so the exception is all that is known."""
    # The last is what a cold shutdown raises in Celery's solo pool.
    if isinstance(interruption, SystemExit | KeyboardInterrupt | NotImplementedError):
        return "a shutdown, a revoke or a lost connection to the broker"
    return type(interruption).__name__


def _how_to_start(engine: "Engine | None") -> tuple[list[str], dict[str, Any]]:
    """The arguments that come before `schedule`, and the options for `Popen`."""
    if engine:
        command, directory = engine.how_to_start()
        return command, {"cwd": directory, "env": engine.flask_command.environment(directory)}
    if launcher := parse_launcher(os.environ.get("SCHEDULE_LAUNCHER", "")):
        return launcher_command(launcher), {}
    named = os.environ.get("SCHEDULE_APP")
    return [sys.executable, "-m", "flask", *(["--app", named] if named else [])], {}
