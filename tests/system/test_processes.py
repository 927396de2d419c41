"""Telling a process from a later one with the same PID, where there is no /proc."""

import time
from types import SimpleNamespace

import psutil

from scheduler_core.system import processes
from scheduler_core.system.processes import ProcessId


def test_on_macos_a_process_keeps_its_identity_when_the_clock_is_stepped(monkeypatch):
    """With psutil's rule for macOS: from 7.1, only the monotonic reading is the kernel's own."""
    began, step = time.time(), 0

    def create_time(**options):
        return began if options == {"monotonic": True} else began + step

    process = SimpleNamespace(
        _proc=SimpleNamespace(create_time=create_time), create_time=create_time, status=str
    )
    identity = ProcessId(processes.this_machine(), 4242, int(began * 1000))
    monkeypatch.setattr(processes, "_LINUX", False)
    monkeypatch.setattr(psutil, "Process", lambda pid: process)
    monkeypatch.setattr(psutil, "version_info", (7, 1, 0))
    step = 3600
    assert identity.is_alive()
    began += 1
    assert not identity.is_alive()


def test_the_installed_psutil_takes_the_call_that_macos_needs():
    assert processes._recorded_start(psutil.Process()) > 0
