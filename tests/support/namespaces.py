"""What a container does to a process, without a container engine."""

import shutil
import subprocess

import psutil
import pytest

from tests.support.waiting import wait_until


def namespace(*options):
    command = ["unshare", *options]
    if not shutil.which("unshare") or subprocess.call([*command, "true"]):
        pytest.skip("needs the privilege to make a namespace")
    return command


def as_process_1():
    return namespace("--pid", "--fork", "--mount-proc")


def assert_reaps_an_orphan(container):
    """Kill the `sleep` that a task left behind. Returns the container's process 1."""
    (first,) = wait_until(psutil.Process(container.pid).children)
    orphan, *_ = wait_until(lambda: [child for child in first.children() if _is_sleep(child)])
    orphan.kill()
    wait_until(lambda: not psutil.pid_exists(orphan.pid))
    return first


def _is_sleep(process):
    try:
        return process.name() == "sleep"
    except psutil.NoSuchProcess:
        return False
