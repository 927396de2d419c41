"""Images that lack `tee` and a shell, process 1, and what macOS and systemd do."""

import os
import re
import shutil
import time
from types import SimpleNamespace

import psutil

from scheduler_core.runner.log_text import plain_text
from scheduler_core.system import processes
from scheduler_core.system.processes import ProcessId
from tests.support.namespaces import as_process_1, assert_reaps_an_orphan, namespace
from tests.support.project import BIN, CHECKOUT


def test_python_tasks_and_lists_need_neither_tee_nor_a_shell(project):
    project.define("""
        schedule.defaults().hourly()
        schedule.call(print, "called").name("call").append_output_to("copy.log")
        schedule.exec(["printf", "%s", "a b"]).name("list").append_output_to("/dev/full")
        schedule.exec(["cat"]).name("reads")
        schedule.exec(["grep", "^SigIgn", "/proc/self/status"]).name("signals")
        schedule.exec(["no-such-program"])
        schedule.exec("echo line").name("line")
    """)
    hidden = " ".join(os.path.realpath(path) for path in ("/bin/sh", shutil.which("tee")))
    script = f'for each in {hidden}; do mount --bind /dev/null $each; done; exec "$@"'
    tick = project.start(
        *namespace("--mount"), "bash", "-ec", script, "-", BIN / "flask", "schedule", "run"
    )
    assert tick.wait(120) == 0
    runs = {run.name: run for run in project.runs()}
    logs = {name: plain_text(project.store, run) for name, run in runs.items()}
    assert [run.exit_code for run in runs.values()] == [0, 0, 0, 0, 127, None]
    assert (logs["call"], logs["list"], logs["reads"]) == ("called\n", "a b", "")
    assert (project.folder / "copy.log").read_text() == "called\n"
    assert "could not be written" in runs["list"].notes[0]
    sigpipe = 1 << 12
    assert not int(logs["signals"].split()[1], 16) & sigpipe
    assert "needs /bin/sh" in runs["line"].reason


def test_serve_as_process_1_leaves_no_zombie(project):
    project.define("""
        schedule.exec("setsid sleep 600 >/dev/null 2>&1 &").name("orphan").every_minute()
    """)
    container = project.start(*as_process_1(), BIN / "flask", "schedule", "serve", "--port", "0")
    assert_reaps_an_orphan(container).terminate()
    assert container.wait(60) == 0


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


def test_the_installed_psutil_takes_the_call_that_macos_needs():
    assert processes._recorded_start(psutil.Process()) > 0


def test_each_systemd_unit_outlives_a_task_that_is_killed_for_memory():
    units = re.findall(r"\[Service\]\n(.*?)\n\n", (CHECKOUT / "docs/server.md").read_text(), re.S)
    assert ["OOMPolicy=continue" in unit.splitlines() for unit in units] == [True, True]
