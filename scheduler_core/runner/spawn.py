"""Starting a child process: a program, a fork of the app, or a fresh interpreter.

Each child leads a session of its own, and does nothing until the supervisor writes to its standard
input. That pipe is its gate. So no work begins before the database knows which process does it.
"""

import os
import pickle
import signal
import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from typing import Any, NamedTuple

from scheduler_core.definition.adjustments import Adjustments
from scheduler_core.engine import Engine
from scheduler_core.errors import RefusedError
from scheduler_core.runner import without_shell
from scheduler_core.runner.environment import inherited_variables, search_path
from scheduler_core.runner.forking.child import Forks
from scheduler_core.runner.forking.safety import ForkSafety
from scheduler_core.runner.forking.threads import BusyThreadError
from scheduler_core.system.closing import close_now
from scheduler_core.system.processes import ProcessId

_SHELL = "/bin/sh"
_WAIT_AT_GATE = "read -r _ || exit; exec </dev/null; "
_MOST_IN_A_ROW = 32

MakePipe = Callable[[], tuple[int, int]]


class ChildCall(NamedTuple):
    """What a child does: `function(engine, *args)`, which returns its exit code. Pickled."""

    function: Callable[..., int]
    args: tuple[Any, ...]
    # The child opens no database, where its task may have a newer name or another timetable.
    adjustments: Adjustments | None = None

    @classmethod
    def of(cls, engine: Engine, function: Callable[..., int], *args: Any) -> "ChildCall":
        stored = engine.adjustments
        return cls(
            function, args, stored if stored and (stored.renames or stored.overrides) else None
        )


class Child:
    def __init__(self, pid: int, gate: int, popen: "subprocess.Popen[bytes] | None" = None) -> None:
        self._pid = pid
        self._gate = gate
        self._popen = popen
        self._code: int | None = None

    @cached_property
    def id(self) -> ProcessId:
        return ProcessId.of(self._pid)

    def release(self, child_call: ChildCall | None = None) -> None:
        """Let it work. A Python child needs its call, and a program needs none."""
        with suppress(BrokenPipeError), open(self._gate, "wb") as gate:
            gate.write(pickle.dumps(child_call) if child_call else b"\n")

    def cancel(self) -> None:
        """Have it exit without doing anything."""
        close_now(self._gate)

    def discard(self) -> None:
        """Cancel it and leave no zombie. An interpreter is left to finish importing the app."""
        if not self._popen and self.poll() is None:
            os.kill(self._pid, signal.SIGKILL)
            self.poll(blocks=True)
        self.cancel()

    def poll(self, *, blocks: bool = False) -> int | None:
        """Its exit code, negative for a signal; None while it runs."""
        if self._popen:
            return self._popen.wait() if blocks else self._popen.poll()
        if self._code is None:
            pid, status = os.waitpid(self._pid, 0 if blocks else os.WNOHANG)
            self._code = os.waitstatus_to_exitcode(status) if pid else None
        return self._code


class Piped(NamedTuple):
    """A child, and the end from which its output is read."""

    child: Child
    output: int

    def discard(self) -> None:
        self.child.discard()
        close_now(self.output)


def with_pipe(start: Callable[[int], Child], pipe: MakePipe = os.pipe) -> Piped:
    source, sink = pipe()
    try:
        return Piped(start(sink), source)
    except BaseException:
        close_now(source)
        raise
    finally:
        close_now(sink)


def start_program(target: str | Sequence[str], output: int, options: Mapping[str, Any]) -> Child:
    has_shell = os.access(_SHELL, os.X_OK)
    if isinstance(target, str):
        if not has_shell:
            raise RefusedError(f"a line needs {_SHELL}, which is not here; give exec() a list")
        command = [_SHELL, "-c", _WAIT_AT_GATE + target]
    elif has_shell:
        command = [_SHELL, "-c", _WAIT_AT_GATE + 'exec "$@"', "sh", *target]
    else:
        command = [*without_shell.command("gate"), *target]
    return _spawn(command, output, **options)


def start_interpreter(
    engine: Engine, output: int, variables: Mapping[str, str] | None = None
) -> Child:
    command, directory = engine.how_to_start()
    environment = engine.flask_command.environment(directory)
    environment |= {"PYTHONUNBUFFERED": "1", **engine.hung_defines(), **(variables or {})}
    return _spawn([*command, "schedule", "child"], output, env=environment, cwd=directory)


class PythonSpawner:
    """Forks the booted app where that is safe, and starts a fresh interpreter where it is not."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.safety = ForkSafety(engine)
        # The handlers that the supervisor displaced, for a forked child to put back.
        self.signal_handlers: Mapping[int, Any] = {}
        self._spares: list[Piped] = []
        self._expected = self._expected_later = 0

    @cached_property
    def inherited(self) -> dict[str, str]:
        """For programs. A supervisor runs no user code, so its environment stays as it is."""
        return inherited_variables()

    def expect_one(self) -> None:
        """Say that `start_piped` is about to be called, so that the forks can be made in a row."""
        self._expected += 1

    def expect_later(self, count: int) -> None:
        """Say that so many more will follow shortly. The next forks may be made for them too."""
        self._expected_later = count

    def start_spares(self, count: int) -> None:
        """Children that wait at their gates, so that runs need not wait for them."""
        with suppress(OSError):
            self._add_spares(count - len(self._spares))

    def cancel_spares(self) -> None:
        while self._spares:
            self._spares.pop().discard()

    def start_piped(self) -> Piped:
        while self._spares and self._spares[0].child.poll() is not None:
            self._spares.pop(0).discard()
        if not self._spares:
            wanted, self._expected_later = self._expected + self._expected_later, 0
            in_a_row = min(wanted, _MOST_IN_A_ROW) if self.safety.allows_a_row else 1
            try:
                self._add_spares(max(in_a_row, 1))
            except OSError:
                if not self._spares:
                    raise
        self._expected = max(0, self._expected - 1)
        return self._spares.pop(0)

    def start(self, output: int) -> Child:
        if not self.safety.obstacle:
            with suppress(BusyThreadError), self._forking() as (fork, _):
                return fork(output)
        return start_interpreter(self._engine, output)

    def _add_spares(self, count: int) -> None:
        if count > 1 and self.safety.allows_a_row:
            with self._forking() as (fork, pipe):
                self._spares.extend(with_pipe(fork, pipe) for _ in range(count))
        else:
            self._spares.extend(with_pipe(self.start) for _ in range(count))

    @contextmanager
    def _forking(self) -> Iterator[tuple[Callable[[int], Child], MakePipe]]:
        """Yields how to fork a child, given its output, and how to make a pipe for that."""
        engine = self._engine
        engine.store.close()
        keeps_streams = bool(engine.flask_command.program)
        work = partial(run_child, engine)

        def fork(output: int) -> Child:
            with _gate(forks.pipe) as (waiting_end, our_end):
                return Child(forks.fork(work, gate=waiting_end, output=output), our_end)

        with Forks(self.safety, self.signal_handlers, keeps_streams=keeps_streams) as forks:
            yield fork, forks.pipe


def _spawn(command: list[str], output: int, **options: Any) -> Child:
    with _gate() as (waiting_end, our_end):
        streams: dict[str, Any] = {"stdin": waiting_end, "stdout": output, "stderr": output}
        popen = subprocess.Popen(command, start_new_session=True, **streams, **options)
        return Child(popen.pid, our_end, popen)


@contextmanager
def _gate(pipe: MakePipe = os.pipe) -> Iterator[tuple[int, int]]:
    waiting_end, our_end = pipe()
    try:
        yield waiting_end, our_end
    except BaseException:
        close_now(our_end)
        raise
    finally:
        close_now(waiting_end)


def run_child(engine: Engine) -> int:
    """In a Python child, forked or fresh: wait at the gate for a ChildCall, and make it."""
    with open(0, "rb", closefd=False) as gate:
        message = gate.read()
    if not message:
        return 1
    nothing = os.open(os.devnull, os.O_RDONLY)
    os.dup2(nothing, 0)
    close_now(nothing)
    os.environ["PATH"] = search_path()
    child_call: ChildCall = pickle.loads(message)
    if child_call.adjustments and child_call.adjustments != engine.adjustments:
        engine.adjustments = child_call.adjustments
    return child_call.function(engine, *child_call.args)
