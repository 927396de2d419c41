"""Three days of downtime, made good from the command line alone."""

import re
import shlex

from tests.support.ticking import ticks
from tests.support.waiting import wait_until

BILLING = """
    from typing import Literal
    from scheduler_core import current_run

    @schedule.task().name("report").daily_at("01:00").parameters("region")
    def report(region: Literal["eu", "us"] = "eu"):
        current_run.progress(1, 2, "invoices")
        if current_run.slot.day == 2 and current_run.trigger == "backfill":
            wait_for()
        if current_run.slot.day == 3 and region == "eu":
            raise ValueError("no rates for eu")
        mark("report", current_run.slot.day, region)

    schedule.call(lambda: mark("send", current_run.slot.day)).name("send").depends_on("report")
"""


def run_printed(project, printed, verb):
    """Run the last `flask schedule VERB` line that a command has printed."""
    line = re.findall(rf"flask schedule ({verb} .*)", printed)[-1]
    return project.cli(*shlex.split(line))


def test_missed_slots_are_backfilled_and_their_dependents_follow(project):
    project.define(BILLING)
    ticks(project, "01:00", "2027-03-04 12:00")
    assert project.ledger() == ["report 1 eu", "send 1"]
    days = "--from", "2027-03-01", "--to", "2027-03-04"

    preview = project.cli("backfill", "report", *days, "--dry-run").stdout
    assert re.findall(r"03-0(\d) 01:00 UTC +missed", preview) == ["2", "3", "4"]
    assert "1 succeeded already" in preview
    assert project.json("backfills") == []

    assert len(project.json("backfill", "report", *days)) == 3
    assert project.json("backfill", "report", *days) == []
    project.set_time("2027-03-04 12:01")
    tick, watcher = project.spawn("run"), project.spawn("backfills", "1", "--follow")
    wait_until(lambda: project.runs("report")[-1].progress)
    assert "running (1 of 2: invoices)" in project.cli("backfills", "1").stdout
    project.release()
    watched = watcher.communicate(timeout=60)[0]
    assert (tick.wait(60), watcher.returncode) == (0, 1)
    assert "3 of 3 done (2 succeeded, 1 failed)" in watched
    assert re.search(r"2027-03-03 01:00 UTC +failed .*no rates for eu", watched)
    assert project.ledger()[2:] == ["report 2 eu", "report 4 eu"]

    assert re.search(r"report .* succeeded +failed", project.cli("list").stdout)
    run_printed(project, watched, "backfill send")
    ticks(project, "2027-03-04 12:02")
    assert project.ledger()[4:] == ["send 2", "send 4"]

    again = project.cli("test", "report", "--slot", "2027-03-03", "--param", "region=us")
    run_printed(project, again.stderr, "test send")
    assert project.ledger()[6:] == ["report 3 us", "send 3"]
    (why,) = project.json("why", "report", "--at", "2027-03-03 01:00")
    assert re.search(r"It was made up by \w+ at 2027-03-04 12:02", why["sentence"])
    assert "made up by run" in project.cli("backfills", "1").stdout
    assert {task["state"] for task in project.json("list")} == {"healthy"}
