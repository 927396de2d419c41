"""`renamed_from()`, also while an old and a new release tick side by side."""

import pytest

from tests.support.selections import only_on
from tests.support.ticking import minutes, ticks
from tests.support.waiting import wait_until

OLD, NEW = {"SCHEDULE_HOST": "old"}, {"SCHEDULE_HOST": "new"}


def releases(project, work, chain, **names):
    """Each host has the task under the calls that `names` gives it."""
    names = names or {"old": 'name("bill")', "new": 'name("invoice").renamed_from("bill")'}
    project.define(f"""
        def bill():
            {work}

        @schedule.define
        def tasks(schedule):
            name = {names!r}[os.environ["SCHEDULE_HOST"]]
            eval(f"schedule.call(bill).{{name}}." + {chain!r})
    """)


def codes(project, **options):
    return {each["code"]: each for each in project.json("doctor", code=None, **options)}


@only_on("postgresql", "mariadb")
def test_two_releases_run_each_slot_once_into_one_history(each_database):
    project = each_database
    releases(project, "mark(os.environ['SCHEDULE_HOST'])", "every_minute()")
    ticks(project, "03:00", hosts=["old"])
    ticks(project, "03:00:30", "03:01", hosts=["new", "old"])
    ticks(project, "03:02", "03:03", hosts=["old", "new"])
    ticks(project, "03:04", "03:12", hosts=["new"])
    assert project.ledger() == ["old", "new", "old", "old", "new", "new"]
    assert {run.name for run in project.runs()} == {"invoice"}
    assert [(run.status, run.slot_count) for run in project.runs()][4:] == [
        ("succeeded", 1),
        ("missed", 3),
        ("succeeded", 1),
    ]


def test_the_switch_override_requests_and_open_alert_follow(alerted, webhook):
    project = alerted
    releases(project, "assert (HERE / 'go').exists()", "hourly()")
    ticks(project, "03:00", hosts=["old"])
    project.cli("reschedule", "bill", "30 * * * *", env=OLD)
    project.cli("disable", "bill", "--for", "40m", env=OLD)
    project.cli("run-later", "bill", "--at", "2027-03-01T03:50", env=OLD)
    ticks(project, "03:01", "03:30", hosts=["new", "old"])
    [task] = project.json("list", env=NEW)
    assert (task["name"], task["enabled"], task["expression"]) == ("invoice", False, "30 * * * *")
    # The old release asks by the old name, and gets the new one.
    project.cli("run-later", "bill", "--at", "2027-03-01T03:55", env=OLD)
    assert len(project.json("waiting", "bill", env=NEW)) == 2
    assert "renamed_elsewhere" in codes(project, env=OLD)
    project.release()
    ticks(project, "03:50", "03:55", hosts=["old", "new"])
    outcomes = [run.cause or run.status for run in project.runs("invoice")]
    assert outcomes == ["error", "disabled", "succeeded", "succeeded"]
    assert webhook.titles() == ["bill failed", "invoice recovered"]


@pytest.mark.parametrize("fork", ["true", "false"])
def test_a_run_that_is_live_at_the_rename_keeps_its_lock_and_ends_under_the_new_name(
    alerted, webhook, fork
):
    project = alerted
    project.env["SCHEDULE_FORK"] = fork
    chain = "every_minute().without_overlapping().after(lambda: mark('hook'))"
    releases(project, "linger(); assert (HERE / 'mended').exists()", chain)
    tick = project.spawn("run", env=OLD)
    project.lingering()
    ticks(project, "03:01", hosts=["new"])
    assert [lock.run.name for lock in project.locks()] == ["invoice"]
    project.release()
    tick.communicate(timeout=60)
    project.release("mended")
    project.tick("03:02", env=OLD)
    assert [run.cause or run.status for run in project.runs()] == ["error", "locked", "succeeded"]
    assert project.ledger().count("hook") == 2
    assert webhook.titles() == ["invoice failed", "invoice recovered"]


def test_a_slot_whose_condition_is_still_being_asked_does_not_run_twice(project):
    waits = "when(lambda: os.environ['SCHEDULE_HOST'] == 'new' or linger() or True)"
    releases(project, "mark('ran')", f"hourly().{waits}")
    tick = project.spawn("run", env=OLD)
    project.lingering()
    project.tick(env=NEW)
    project.release()
    tick.communicate(timeout=60)
    assert project.ledger().count("ran") == 1
    assert [run.name for run in project.runs()] == ["invoice"]


def test_a_rollback_keeps_the_history_and_gets_the_old_name_back(project):
    releases(project, "pass", "hourly()")
    ticks(project, "03:00", hosts=["old"])
    ticks(project, "04:00", hosts=["new"])
    ticks(project, "04:01", "05:00", "05:23", "06:00", hosts=["old"])
    assert [(run.name, run.status) for run in project.runs()] == [("bill", "succeeded")] * 4
    ticks(project, "07:00", hosts=["new", "old"])
    assert [(run.name, run.status) for run in project.runs()] == [("invoice", "succeeded")] * 5


@pytest.mark.parametrize(
    "last, name",
    [
        ('name("charge").renamed_from("invoice")', "charge"),
        ('name("charge").renamed_from("bill")', "charge"),
        ('name("bill").renamed_from("invoice")', "bill"),
    ],
)
def test_three_releases_side_by_side(project, last, name):
    names = {"a": 'name("bill")', "b": 'name("invoice").renamed_from("bill")', "c": last}
    releases(project, "pass", "every_minute()", **names)
    for minute, hosts in zip(minutes("03:00", 3), ["ab", "cab", "bca"], strict=True):
        ticks(project, minute, hosts=hosts)
    assert [(run.name, run.status) for run in project.runs()] == [(name, "succeeded")] * 3


def test_a_new_task_can_have_the_old_name(project):
    project.define("""
        @schedule.define
        def tasks(schedule):
            host = os.environ["SCHEDULE_HOST"]
            if host != "last":
                old = schedule.call(mark, "old").name("bill-v1").every_minute()
            if host == "renaming":
                old.renamed_from("bill")
            else:
                schedule.call(mark, "new").name("bill").every_minute()
    """)
    ticks(project, "03:00", hosts=["renaming"])
    ticks(project, "03:01", "03:02", hosts=["both", "renaming", "both-2"])
    ticks(project, "03:03", hosts=["last"])
    assert sorted(project.ledger()) == ["new"] * 3 + ["old"] * 3
    assert len(project.runs("bill")) == len(project.runs("bill-v1")) == 3


def test_a_second_rename_holds_when_a_new_task_takes_the_first_name(project):
    task = "schedule.call(mark, {0!r}).name({0!r}).hourly()"
    project.define(task.format("b") + '.renamed_from("a")')
    ticks(project, "03:00")
    project.cli("disable", "b")
    project.define(task.format("c") + '.renamed_from("b")\n' + task.format("a"))
    ticks(project, "03:00:30", "04:00")
    assert project.ledger() == ["b", "a", "a"]
    assert project.statuses("c") == ["succeeded", "skipped"]


def test_doctor_suggests_it_and_a_late_renamed_from_joins_the_two_histories(project):
    tasks = """
        schedule.call(mark, "other").name({other!r}).yearly()
        schedule.call(linger).{name}.hourly().without_overlapping()
        schedule.call(linger).name("twin").yearly()
    """
    project.define(tasks.format(other="gone", name='name("bill")'))
    tick = project.spawn("run")
    project.lingering()
    project.set_time("03:02")
    project.define(tasks.replace('"other"', '"new"').format(other="new", name='name("invoice")'))
    for _ in ("before a tick", "after one"):
        [found] = [f for f in project.json("doctor", code=None) if f["code"] == "likely_renamed"]
        assert "add .renamed_from('bill')" in found["fix"]["advice"]
        project.tick()
    project.define(tasks.format(other="new", name='name("invoice").renamed_from("bill")'))
    project.tick("03:03")
    assert "bill" not in str(codes(project).get("likely_renamed"))
    project.release()
    tick.communicate(timeout=60)
    wait_until(lambda: not project.locks())
    project.tick("04:00")
    assert project.statuses("invoice") == ["succeeded", "succeeded"]
