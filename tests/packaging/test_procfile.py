import os
import shutil

import psutil
import requests

from tests.support.project import BIN, CHECKOUT
from tests.support.waiting import free_port, is_alive, is_listening, wait_until


def test_the_procfile_migrates_ticks_and_serves_under_honcho(make_project):
    project = make_project("postgresql")
    for name in ("Procfile", "app.py"):
        shutil.copy(CHECKOUT / name, project.folder)
    # As a platform hands them out.
    url = project.env.pop("SCHEDULE_DATABASE_URL")
    project.env |= {
        "DATABASE_URL": "postgres://" + url.partition("://")[2],
        "DYNO": "test.1",
        "PATH": f"{BIN}{os.pathsep}{project.env['PATH']}",
    }
    release = project.start(BIN / "honcho", "start", "release")
    assert "is up to date" in release.communicate(timeout=60)[0]

    port = free_port()
    honcho = project.start(BIN / "honcho", "start", "--port", str(port), "web", "clock")
    wait_until(lambda: [run for run in project.runs("disk space") if run.exit_code is not None])
    wait_until(lambda: is_listening(port))
    page = requests.get(f"http://127.0.0.1:{port}/", timeout=60)
    assert "flask schedule user add" in page.text

    started = psutil.Process(honcho.pid).children(recursive=True)
    assert len(started) >= 2
    honcho.terminate()
    honcho.communicate(timeout=60)
    wait_until(lambda: not any(is_alive(process.pid) for process in started))
