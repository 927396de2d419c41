"""`work` alerts when ticks cannot load the app, with what the last good tick knew."""

import pytest

from scheduler_core.alerts.load_failure import describe_end
from tests.support.project import instant
from tests.support.waiting import is_alive, wait_until

BEAT = 'schedule.call(mark, "beat").name("beat").every_minute()'
DOWN, UP = "No task starts on web-1: the app does not load", "web-1 recovered"


class Work:
    def __init__(self, project, *command):
        self.project, self.errors = project, project.folder / "errors"
        with self.errors.open("w") as stderr:
            self.process = project.spawn(*command or ["work"], stderr=stderr)

    def good_minute(self, minute):
        self.project.set_time(minute)
        wait_until(lambda: instant(minute) in [r.slot for r in self.project.runs() if r.succeeded])

    def bad_minute(self, minute):
        self.project.set_time(minute)
        wait_until(lambda: f"The tick of {minute} UTC" in self.errors.read_text())


def test_an_outage_is_alerted_once_to_where_the_last_good_tick_sent_alerts(project, webhook):
    def notifying(path):
        return f'app.config["SCHEDULE_NOTIFY"] = "{webhook.url(path)}"\n{BEAT}'

    project.define(notifying("/at-the-start"))
    work = Work(project, "serve", "--port", "0")
    work.good_minute("03:00")
    project.define(notifying("/alerts"))
    work.good_minute("03:01")
    project.define('raise KeyError("hunter2")')
    work.bad_minute("03:02")
    (alert,) = wait_until(webhook.taken)
    line = len((project.folder / "app.py").read_text().splitlines())
    assert f"after KeyError at app.py:{line}." in alert["message"]
    assert "hunter2" not in str(alert) and "hunter2" in work.errors.read_text()
    # Neither is what it means from a tick: all is well, and start me again.
    for minute, code in (("03:03", 0), ("03:04", 75)):
        project.define(f"sys.exit({code})")
        work.bad_minute(minute)
    project.define(notifying("/alerts"))
    work.good_minute("03:05")
    wait_until(lambda: UP in webhook.titles())
    assert (webhook.titles(), webhook.taken("/at-the-start")) == ([DOWN, UP], [])
    project.set_time("03:08")
    (missed, *_) = wait_until(lambda: [run for run in project.runs() if run.status == "missed"])
    assert (missed.slot, missed.cause) == (instant("03:02"), "load_failed")
    assert missed.reason.endswith(f"after KeyError at app.py:{line}")
    stored = (file for file in (project.folder / "instance").rglob("*") if file.is_file())
    assert not any(b"json://" in file.read_bytes() for file in stored)


def test_a_failed_send_is_retried_and_a_restarted_work_sends_the_recovery(project, webhook, http):
    project.env["SCHEDULE_NOTIFY"] = f"{webhook.url('/hang')} {webhook.url()}"
    project.define(BEAT)
    work = Work(project)
    work.good_minute("03:00")
    http.status = 503
    project.define("def broken(:")
    work.bad_minute("03:01")
    wait_until(lambda: "will be tried again" in work.errors.read_text())
    http.status = 200
    work.bad_minute("03:02")
    (alert,) = wait_until(webhook.taken)
    assert "SyntaxError at app.py:" in alert["message"]
    work.process.kill()
    project.define(BEAT)
    Work(project)
    wait_until(lambda: webhook.titles() == [DOWN, UP])


def test_ticks_that_hang_at_import_are_alerted_and_do_not_pile_up(alerted, webhook):
    alerted.define(BEAT)
    Work(alerted).good_minute("03:00")
    # Before the imports, which are slow.
    (alerted.folder / "app.py").write_text(
        "import os, time\nprint('pid', os.getpid(), file=open('ledger', 'a'), flush=True)\n"
        "time.sleep(600)"
    )
    for count in range(1, 9):
        alerted.set_time(f"03:0{count}")
        alerted.lingering(count)
        if count == 4:
            assert "over two minutes" in wait_until(webhook.taken)[0]["message"]
    wait_until(lambda: not is_alive(alerted.lingering(1)))
    assert is_alive(alerted.lingering(2)) and webhook.titles() == [DOWN]


def test_a_tick_that_loads_and_exits_1_is_not_that(alerted, webhook):
    alerted.define('schedule.call(mark).name("no schedule")')
    alerted.cli("work", "--max-time", "1s", code=1)
    assert webhook.titles() == ["no schedule is invalid"]


IMPORT_ERROR = b"""Error: While importing 'app', an ImportError was raised:

Traceback (most recent call last):
  File "/srv/shop/app.py", line 3, in <module>
    import shop.models
  File "/srv/shop/shop/models.py", line 9, in <module>
    import driver
  File "/srv/shop/.venv/lib/python3.11/site-packages/driver.py", line 1, in <module>
    import gone
ModuleNotFoundError: No module named 'gone'

Error: No such command 'schedule'.
"""


@pytest.mark.parametrize(
    ("code", "printed", "cause"),
    [
        (2, IMPORT_ERROR, "ended with exit code 2, after ModuleNotFoundError at models.py:9"),
        (1, b"the password hunter2 is wrong\n", "ended with exit code 1"),
        (-11, b"", "was killed by signal 11"),
    ],
)
def test_the_cause_has_the_type_and_the_apps_own_line(code, printed, cause):
    assert describe_end(code, printed) == cause
