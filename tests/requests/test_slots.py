"""Running one past slot."""

import pytest

from scheduler_core.store import activity
from tests.support.ticking import ticks

REPORT = """
    from scheduler_core import current_run

    @app.cli.command("report")
    @click.option("--region", default="eu")
    @click.option("--pin", hide_input=True)
    def report(region, pin):
        mark(f"{current_run.slot:%d %H:%M}", region, pin)
        assert not (HERE / "broken").exists(), f"pin {pin} was refused"

    task = schedule.command("report").parameters("region", "pin")
"""


def test_only_a_success_for_the_failed_slot_ends_the_alert(alerted, webhook):
    project = alerted
    project.define(f'{REPORT}\n    task.daily_at("01:00")')
    project.release("broken")
    ticks(project, "01:00")
    (project.folder / "broken").unlink()
    project.set_time("02:00")
    (why,) = project.json("why", "report", "--at", "today")
    assert why["run_slot"]["command"] == "flask schedule test report --slot 2027-03-01T01:00+00:00"

    project.cli("test", "report", "--slot", "2027-02-27")
    assert (webhook.titles(), project.json("list")[0]["state"]) == (["report failed"], "failed")
    project.cli("test", "report", "--slot", "01:00")
    assert webhook.titles() == ["report failed", "report recovered"]
    (why,) = project.json("why", "report")
    assert "It was made up by" in why["sentence"]
    assert (why["made_up_by"]["slot"], why["run_slot"]) == ("2027-03-01T01:00:00+00:00", None)
    ticks(project, "02:01")
    assert project.json("list")[0]["state"] == "healthy"


def test_a_slot_that_was_run_during_an_outage_is_neither_caught_up_nor_missed(alerted, webhook):
    project = alerted
    project.define(f'{REPORT}\n    task.daily_at("01:00").catch_up()')
    ticks(project, "01:00")
    project.set_time("2027-03-03 09:00")
    for day in ("yesterday", "today"):
        project.cli("test", "report", "--slot", day)
    ticks(project, "2027-03-03 09:01")
    assert [line[:2] for line in project.ledger()] == ["01", "02", "03"]
    assert [run.cause for run in project.runs() if run.slot] == [None, "made_up", "made_up"]
    assert webhook.titles() == []


def test_a_trial_of_a_coming_slot_does_not_take_its_place(project):
    project.define(f'{REPORT}\n    task.daily_at("04:00")')
    project.cli("test", "report", "--slot", "today")
    ticks(project, "04:00")
    assert project.ledger() == ["01 04:00 eu None"] * 2


def test_run_again_keeps_the_slot_and_the_parameters_and_shows_no_hidden_one(alerted, webhook):
    project = alerted
    project.define(f'{REPORT}\n    task.daily_at("01:00")')
    project.release("broken")
    given = "--param", "region=u=s", "--param", "pin=hunter2"
    project.cli("test", "report", "--slot", "yesterday", *given, code=1)
    project.define(f"{REPORT.replace(', hide_input=True', '')}\n    task.daily_at('01:00')")
    project.cli("test", "--again", "1", "--param", "region=uk", code=1)
    assert project.ledger() == ["28 01:00 u=s hunter2", "28 01:00 uk hunter2"]
    history = project.json("history")
    assert history[0]["params"] == {"region": "uk", "pin": "***"}
    with project.store.read() as tx:
        detail = activity.newest(tx, 1)[0].detail
    assert detail == "of run 1, for 2027-02-28 01:00 UTC, with region=uk, pin=***"
    assert "hunter2" not in f"{history} {project.cli('history').stdout} {webhook.taken()}"


def test_what_cannot_be_meant_is_refused_before_a_run_exists(project):
    project.define(f"""{REPORT}
    task.twice_daily(1, 13)
    schedule.call(linger).name("slow").hourly()
    """)

    def refusal(*arguments):
        return project.cli("test", *arguments, code=1).stderr

    assert "The nearest: 2027-03-01 01:00 UTC and 2027-03-01 13:00 UTC" in refusal(
        "report", "--slot", "2027-03-01 02:00"
    )
    assert "has 2 slots on that day" in refusal("report", "--slot", "2027-02-28")
    assert "no parameter 'regoin'; it takes region, pin" in refusal("report", "--param", "regoin=x")
    assert "given twice" in refusal("report", "--param", "region=a", "--param", "region=b")
    assert project.runs() == []
    project.spawn("run")
    project.lingering()
    assert "Run 1 of slow is live" in refusal("slow", "--slot", "03:00")
    assert len(project.runs()) == 1


def test_a_catch_up_waits_for_a_run_of_its_slot_and_starts_if_that_fails(project):
    project.define("""
        def work():
            os.environ["SCHEDULE_TRIGGER"] == "manual" and (linger() or sys.exit(1))

        schedule.call(work).name("t").daily_at("01:00").catch_up().without_overlapping()
    """)
    ticks(project, "00:00")
    project.set_time("09:00")
    by_hand = project.spawn("test", "t", "--slot", "today")
    project.lingering()
    ticks(project, "09:01")
    assert [run.waits_for for run in project.runs() if run.slot] == ["overlap"]
    project.release()
    by_hand.wait(60)
    ticks(project, "09:02")
    assert [(run.trigger, run.status) for run in project.runs() if run.slot] == [
        ("catch_up", "succeeded")
    ]


@pytest.mark.parametrize("waits", ["in_sequence()", 'between("00:00", "02:00")'])
def test_a_catch_up_that_waits_for_its_lane_or_hours_does_not_repeat_a_rerun(project, waits):
    project.define(f"""
        with schedule.group().monthly_on(1, "01:00").catch_up().{waits}:
            schedule.exec("true").name("first")
            schedule.call(linger).name("t")
    """)
    ticks(project, "00:00")
    project.set_time("09:00")
    by_hand = project.spawn("test", "t", "--slot", "today")
    project.lingering()
    ticks(project, "09:01")
    project.release()
    by_hand.wait(60)
    ticks(project, "2027-03-02 00:30")
    assert [run.cause for run in project.runs("t") if run.slot] == ["made_up"]


def test_a_job_whose_slot_has_been_made_up_is_not_retried(rq):
    rq.define('schedule.job(lambda: (HERE / "go").stat()).name("t").hourly()')
    rq.worker()
    rq.tick()
    assert rq.ended("t").status == "failed"
    rq.release()
    rq.cli("test", "t", "--slot", "03:00", "--here")
    assert rq.json("queue", "failed") == []
