"""Runs in an image that has neither `tee` nor a shell."""

import os
import shutil

from tests.support.namespaces import namespace
from tests.support.project import BIN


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
    logs = {name: project.output(run) for name, run in runs.items()}
    assert [run.exit_code for run in runs.values()] == [0, 0, 0, 0, 127, None]
    assert (logs["call"], logs["list"], logs["reads"]) == ("called\n", "a b", "")
    assert (project.folder / "copy.log").read_text() == "called\n"
    assert "could not be written" in runs["list"].notes[0]
    sigpipe = 1 << 12
    assert not int(logs["signals"].split()[1], 16) & sigpipe
    assert "needs /bin/sh" in runs["line"].reason
