import os
import pwd
import re
import shlex

from tests.support.project import CHECKOUT

# Like Debian's, it lists a carriage return as \r and shows an editor the real bytes.
STAND_IN = r"""#!/bin/sh
table="${0%/*}/table"
[ ! -e "$table.broken" ] || { echo "crontab: Permission denied" >&2; exit 1; }
[ "$1" = - ] && exec cat >"$table"
[ -e "$table" ] || { echo "no crontab for tester" >&2; exit 1; }
[ "$1" = -e ] && exec $VISUAL "$table"
sed "s/$(printf '\r')/\\\\r/g" "$table"
"""


class Cron:
    """A crontab in a file, and the daemon's way of running its lines."""

    # The test apps import their clock from the checkout.
    header = f"PYTHONPATH={CHECKOUT}\n".encode()

    def __init__(self, folder):
        folder.mkdir()
        self.folder = folder
        self.table = folder / "table"
        (folder / "crontab").write_text(STAND_IN)
        (folder / "crontab").chmod(0o755)
        self.table.write_bytes(self.header + b"SCHEDULE_HOST=web-1\n")

    def serve(self, project):
        project.env["PATH"] = f"{self.folder}{os.pathsep}{project.env['PATH']}"

    def add(self, text):
        self.table.write_bytes(self.table.read_bytes() + os.fsencode(text))

    def jobs(self):
        lines = os.fsdecode(self.table.read_bytes()).split("\n")
        return [line for line in lines if line.startswith("*")]

    def start(self, project, job=None, **variables):
        command = (job or self.jobs()[0]).split(None, 5)[5]
        assert "%" not in re.sub(r"\\.", "", command), "cron would cut the command here"
        environment = {
            "HOME": pwd.getpwuid(os.getuid()).pw_dir,
            "PATH": "/usr/bin:/bin",
            "PYTHONPATH": CHECKOUT,
            "SCHEDULE_HOST": "web-1",
            "TEST_PROJECT": project.folder,
            **variables,
        }
        bare = ["env", "-i", *(f"{key}={value}" for key, value in environment.items())]
        script = re.sub(r"\\([%\\])", r"\1", command)
        return project.start(*bare, "/bin/sh", "-c", script, cwd="/")

    def fire(self, project, job=None):
        """Returns what cron would mail."""
        return "".join(self.start(project, job).communicate(timeout=120))

    def ticking(self, folder, rest="schedule run --quiet", when="* * * * *"):
        """Add a line as a user would write it."""
        line = f"{when} cd {shlex.quote(str(folder))} && .venv/bin/flask {rest}\n"
        self.add(line)
        return line.strip()
