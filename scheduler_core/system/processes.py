"""Naming, finding and signalling processes, in ways that a reused PID cannot fool."""

import os
import pwd
import signal
import subprocess
import sys
import time
from contextlib import suppress
from functools import cache
from hashlib import blake2b
from pathlib import Path
from typing import Any, NamedTuple

_LINUX = sys.platform == "linux"
_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)


class ProcessId(NamedTuple):
    machine: str
    pid: int
    start: int

    @classmethod
    def of(cls, pid: int) -> "ProcessId":
        state = _state(pid)
        return cls(this_machine(), pid, state.start if state else 0)

    @classmethod
    def local(cls, text: str | None) -> "ProcessId | None":
        """The process with this stored name, if it can be seen from here."""
        machine, *numbers = (text or "").split("/")
        return cls(machine, *map(int, numbers)) if machine == this_machine() else None

    def __str__(self) -> str:
        return f"{self.machine}/{self.pid}/{self.start}"

    def is_alive(self) -> bool:
        state = _state(self.pid)
        return state is not None and state.start == self.start and not state.is_zombie

    def session_is_alive(self) -> bool:
        """Whether this session leader, or anything that it left behind, still runs."""
        return self.is_alive() or bool(self.session())

    def session(self) -> list[int]:
        """The live processes of the session that this process began."""
        import psutil

        # The kernel reuses a session's number as a PID only once the session is empty.
        leader = _state(self.pid)
        if leader and leader.start != self.start:
            return []
        members = []
        for pid in psutil.pids():
            with suppress(OSError):
                if os.getsid(pid) == self.pid and (state := _state(pid)) and not state.is_zombie:
                    members.append(pid)
        return members

    def tree(self) -> "set[ProcessId]":
        """The session, and descendants that began sessions of their own."""
        import psutil

        pids = set(self.session())
        if self.is_alive():
            with suppress(psutil.Error):
                pids |= {self.pid, *(c.pid for c in psutil.Process(self.pid).children(True))}
        return {ProcessId.of(pid) for pid in pids}

    def send(self, signal_number: int) -> None:
        if self.is_alive():
            with suppress(ProcessLookupError, PermissionError):
                os.kill(self.pid, signal_number)


def this_process() -> str:
    return str(ProcessId.of(os.getpid()))


def group_exists(group: int) -> bool:
    """A quick first look: true also if only zombies are left."""
    try:
        os.killpg(group, 0)
    except ProcessLookupError:
        return False
    except PermissionError:
        pass
    return True


def stop_signals() -> list[signal.Signals]:
    """The signals that ask a process to end, except those that it ignores, as under `nohup`."""
    return [number for number in _STOP_SIGNALS if signal.getsignal(number) is not signal.SIG_IGN]


def leave_an_init_behind() -> None:
    """As process 1, go on in a child. The parent passes signals on, and reaps the orphans."""
    if os.getpid() != 1:
        return
    if (child := os.fork()) == 0:
        # A terminal's Ctrl-C is to reach it once, through the parent.
        os.setsid()
        return
    for number in _STOP_SIGNALS:
        signal.signal(number, lambda number, _frame: os.kill(child, number))
    while (ended := os.wait())[0] != child:
        pass
    code = os.waitstatus_to_exitcode(ended[1])
    os._exit(code if code >= 0 else 128 - code)


@cache
def this_machine() -> str:
    """One boot of one PID namespace. Host names are no use: containers share them."""
    if _LINUX:
        boot_id = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{boot_id}:{os.stat('/proc/self/ns/pid').st_ino}"
    command = ["/usr/sbin/sysctl", "-n", "kern.bootsessionuuid"]
    return subprocess.check_output(command, text=True).strip()


@cache
def this_boot() -> str:
    """It changes when the machine boots or the container starts."""
    # A container that starts again may get the number that its namespace had before.
    init = ProcessId.of(1) if _LINUX else this_machine()
    return blake2b(str(init).encode(), digest_size=6).hexdigest()


def own_age() -> float:
    """Seconds since this process started; never more than the truth."""
    start = ProcessId.of(os.getpid()).start
    if sys.platform == "linux":
        # psutil's start time is up to a second early, enough to land in the wrong minute.
        return time.clock_gettime(time.CLOCK_BOOTTIME) - (start + 1) / os.sysconf("SC_CLK_TCK")
    return time.time() - (start + 1) / 1000


class _State(NamedTuple):
    start: int
    is_zombie: bool


def _state(pid: int) -> _State | None:
    if _LINUX:
        # Clock ticks since boot: unlike psutil's start time, it does not move with the clock.
        try:
            with open(f"/proc/{pid}/stat", "rb", buffering=0) as stat:
                fields = stat.read().rpartition(b")")[2].split()
        except OSError:
            return None
        return _State(int(fields[19]), fields[0] in (b"Z", b"X")) if fields else None
    import psutil

    try:
        process = psutil.Process(pid)
        return _State(
            int(_recorded_start(process) * 1000), process.status() == psutil.STATUS_ZOMBIE
        )
    except psutil.Error:
        return None


def _recorded_start(process: Any) -> float:
    """As the kernel noted it. psutil 7.1 began to shift `create_time()` when the clock is set."""
    import psutil

    options = {"monotonic": True} if psutil.version_info >= (7, 1) else {}
    return float(process._proc.create_time(**options))


def user_name(uid: int) -> str:
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return f"#{uid}"
