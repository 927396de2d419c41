"""A `current` symlink that moves from one release to the next while ticks go on."""

import json
import shutil
import site
import sys
import venv
from pathlib import Path

import pytest

from tests.support.project import instant
from tests.support.waiting import wait_until

TASKS = """
RELEASE = Path(__file__).parent.name, Path(sys.prefix).parent.name
schedule.call(mark, "beat", *RELEASE).name("beat").every_minute()
schedule.call(linger).name("long").every_minute().without_overlapping()
schedule.call(mark, "off").name("off").every_minute()
"""


class Site:
    """releases/1 and releases/2, each with its own venv. The project's folder is shared."""

    def __init__(self, project):
        self.project = project
        self.current = project.folder / "current"
        project.define(TASKS)
        source = (project.folder / "app.py").read_text()
        (project.folder / "app.py").unlink()
        shared = source.replace("HERE = Path(__file__).parent", "HERE = Path(__file__).parents[2]")
        for name in "12":
            _make_venv(self.release(name) / ".venv")
            (self.release(name) / "app.py").write_text(shared)
        self.link_to("1")

    def release(self, name):
        return self.project.folder / "releases" / name

    def link_to(self, name):
        draft = self.project.folder / "next"
        draft.symlink_to(self.release(name))
        draft.replace(self.current)

    def spawn(self, *arguments, folder=None, **options):
        # No PWD that names `current`, as under systemd or a deploy tool.
        folder = folder or self.current
        flask = folder / ".venv/bin/flask"
        return self.project.start(flask, "schedule", *arguments, cwd=folder, **options)

    def cli(self, *arguments, code=0, **options):
        process = self.spawn(*arguments, **options)
        output = "".join(process.communicate(timeout=120))
        assert process.returncode == code, output
        return output


def _make_venv(folder):
    venv.create(folder, symlinks=True)
    (packages,) = folder.glob("lib/*/site-packages")
    (packages / "shared.pth").write_text("\n".join(site.getsitepackages()))
    script = Path(sys.executable).with_name("flask").read_text().split("\n", 1)[1]
    (folder / "bin/flask").write_text(f"#!{folder}/bin/python\n{script}")
    (folder / "bin/flask").chmod(0o755)


@pytest.fixture
def deployed(project):
    return Site(project)


@pytest.mark.parametrize("ticker", ["cron", "work"])
def test_a_new_release_doubles_and_loses_no_slot(project, cron, deployed, ticker):
    project.set_time("02:55")
    password = project.folder / "password"
    password.write_text("a long enough password\n")
    with password.open() as stdin:
        deployed.cli("user", "add", "ada", "--password-stdin", stdin=stdin)
    deployed.cli("disable", "off")
    if ticker == "cron":
        deployed.cli("crontab", "install")

    def tick(minute):
        """Set the clock first: a process that is still booting would seem to have begun earlier."""
        if ticker == "cron":
            cron.start(project)
        elif minute == "03:00":
            deployed.spawn("work")
        wait_until(
            lambda: [r for r in project.runs("beat") if r.slot == instant(minute) and r.succeeded]
        )

    def pass_minute(minute):
        project.set_time(minute)
        tick(minute)

    pass_minute("03:00")
    project.lingering()
    pass_minute("03:01")
    deployed.link_to("2")
    # The new release ticks in a minute that the old one has ticked, and then they tick together.
    deployed.cli("run")
    project.set_time("03:02")
    late = deployed.spawn("run", folder=deployed.release("1"))
    tick("03:02")
    assert late.wait(60) == 0
    assert project.statuses("long") == ["running", "skipped", "skipped"]
    project.release()
    wait_until(lambda: not project.locks())
    shutil.rmtree(deployed.release("1"))
    pass_minute("03:03")

    beats = [line for line in project.ledger() if line.startswith("beat")]
    assert len(beats) == 4 and beats[:2] == ["beat 1 1"] * 2 and beats[3] == "beat 2 2"
    assert [run.slot for run in project.runs("beat")] == [instant(f"03:0{n}") for n in range(4)]
    assert project.statuses("long")[0] == "succeeded"
    assert project.statuses("off") == ["skipped"] * 4
    assert "ada" in deployed.cli("user", "list")


def test_a_line_that_names_a_release_is_found_and_replaced(project, cron, deployed):
    def findings():
        output = deployed.spawn("doctor", "--json").communicate(timeout=120)[0]
        return [each["code"] for each in json.loads(output) if each["code"].endswith("_release")]

    cron.ticking(deployed.release("1"))
    assert findings() == ["cron_pinned_release"]
    deployed.link_to("2")
    assert findings() == ["cron_old_release"]

    refusal = deployed.cli("crontab", "install", folder=deployed.release("1"), code=1)
    assert f"run this from {deployed.current}" in refusal
    deployed.cli("crontab", "install")
    (job,) = cron.jobs()
    assert f"cd {deployed.current} && {deployed.current}/.venv/bin/flask schedule run" in job


def test_the_default_sqlite_file_is_refused_inside_a_release(project, deployed):
    inside = {"SCHEDULE_STATE_DIR": str(deployed.current / "instance")}
    assert "Set SCHEDULE_STATE_DIR" in deployed.cli("run", env=inside, code=1)
    assert not list(deployed.release("1").glob("instance/*.sqlite")) and not project.ledger()
