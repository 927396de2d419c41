"""What `why` reads and what ticks record for it, where the random histories do not reach."""

import pytest
from sqlalchemy import Engine, event

from scheduler_core.diagnosis.why import explain
from scheduler_core.scheduling.hosts import record_tick
from scheduler_core.scheduling.retention import prune_all
from tests.support.dashboard import record
from tests.support.project import instant
from tests.support.ticking import minutes, ticks

REPORT = 'schedule.exec("true").name("report")'


def by_time(releases):
    """Each release is the source of a `define` function, and is on disk from its key on."""
    return f"""
        @schedule.define
        def tasks(schedule):
            releases, now = {releases!r}, f"{{schedule.clock.now():%H:%M}}"
            exec(releases[max(key for key in releases if key <= now)])
    """


@pytest.fixture
def statements():
    sent = []

    def note(*given):
        sent.append(given[2])

    event.listen(Engine, "before_cursor_execute", note)
    yield sent
    event.remove(Engine, "before_cursor_execute", note)


def test_a_define_function_that_hangs_is_the_reason_and_is_alerted(alerted, webhook, engine_of):
    alerted.env["SCHEDULE_DEFINE_TIMEOUT"] = "300ms"
    hourly = f"{REPORT}.hourly()"
    alerted.define(by_time({"00:00": hourly, "03:00": "time.sleep(1)", "03:01": hourly}))
    ticks(alerted, "02:59", "03:00", "03:10")
    reason = "its define function app.tasks did not return within 300 ms"
    assert f"was missed: {reason}" in alerted.json("why", "report")[0]["sentence"]
    assert any(reason in alert["message"] for alert in webhook.taken())


def test_a_deploy_does_not_rewrite_the_outage_before_it(project):
    before = {"same": ".when(False)", "broken": "", "moved": "", "gated": ""}
    after = before | {
        "broken": ".timeout('soon')",
        "moved": ".environments('staging')",
        "gated": ".skip(True)",
    }
    sources = (
        "\n".join(f"schedule.exec('true').name({n!r}).hourly(){more}" for n, more in each.items())
        for each in (before, after)
    )
    project.define(by_time(dict(zip(("00:00", "03:30"), sources, strict=True))))
    ticks(project, "00:30", "03:30")
    assert {run.name: run.cause for run in project.runs()} == {
        "same": "condition",
        **dict.fromkeys(("broken", "moved", "gated"), "no_tick"),
    }


def test_an_outage_is_judged_by_the_rules_before_it(project):
    rules = {"00:00": ".environments('staging')", "03:30": ".environments('qa', 'production')"}
    project.define(by_time({at: f"{REPORT}.hourly(){more}" for at, more in rules.items()}))
    ticks(project, "00:30", "03:30")
    assert [run.reason for run in project.runs()] == [
        "runs only in staging, and this is production"
    ]


def test_one_tick_of_another_release_does_not_leave_its_rules_behind(project):
    project.define(f"""
        is_canary = os.environ["SCHEDULE_HOST"] == "canary"
        {REPORT}.hourly().environments("production" if is_canary else "staging")
    """)
    ticks(project, "00:10")
    ticks(project, "00:11", hosts=["canary"], env={"SCHEDULE_HOST": "canary"})
    ticks(project, "00:12", "03:30")
    assert [run.cause for run in project.runs()] == ["environment"]


def test_only_the_function_that_would_add_a_task_now_is_blamed(project):
    project.define("""
        def tenant(name, removed_at):
            def tasks(schedule):
                now = f"{schedule.clock.now():%H:%M}"
                if now >= "03:00" and name != "well":
                    raise KeyError(name)
                if now < removed_at:
                    schedule.exec("true").name(name).yearly()
            schedule.define(tasks)

        tenant("removed", "01:00"), tenant("broken", "09:00"), tenant("well", "02:30")
    """)
    ticks(project, "00:30", "01:30", "02:00")
    project.set_time("03:00")
    causes = [
        project.json("why", name, code=None)[0]["cause"] for name in ("removed", "broken", "well")
    ]
    assert causes == ["not_recorded", "define_failed", "removed"]


def test_a_refused_test_run_of_a_task_without_times_is_pruned(project, engine_of):
    project.env["SCHEDULE_KEEP_RUNS"] = "1"
    project.define(f"{REPORT}.on_demand()")
    ticks(project, "00:00")
    for time in ("01:00", "02:00"):
        record(project.store, "report", time, "skipped", slot=None, trigger="manual")
    project.set_time("03:00")
    assert prune_all(engine_of(project)) == 1


def test_a_time_whose_schedule_was_pruned_is_not_recorded(project, engine_of):
    project.env["SCHEDULE_KEEP_FOR"] = "1h"
    releases = {"00:00": f"{REPORT}.every_ten_minutes()", "01:00": f"{REPORT}.yearly()"}
    project.define(by_time(releases))
    ticks(project, "00:00", "01:00", "01:06", "03:00")
    engine = engine_of(project)
    prune_all(engine)
    causes = [explain(engine, "report", instant(t)).cause for t in ("00:00", "00:10", "02:30")]
    assert causes == ["succeeded", "missed", "not_due"]
    unknown = explain(engine, "report", instant("00:20"))
    assert unknown.cause == "not_recorded"
    assert unknown.evidence[0].startswith("5 slots from 2027-03-01 00:10 UTC to")


def test_pruning_does_not_turn_a_skip_into_a_miss(project, engine_of):
    project.env["SCHEDULE_KEEP_RUNS"] = "1"
    project.define(f"{REPORT}.every_minute().when(lambda: False)")
    ticks(project, "03:00", "03:01")
    project.set_time("03:30")
    engine = engine_of(project)
    prune_all(engine)
    ticks(project, "03:30")
    assert explain(engine, "report", instant("03:00")).cause in ("condition", "pruned")


def test_advice_names_the_file_as_the_rest_of_the_page_does(project, engine_of):
    project.define(f"{REPORT}.hourly()")
    advice = explain(engine_of(project), "report", instant("02:30")).fix.advice
    assert " at app.py:" in advice


def test_a_healthy_tick_reads_and_writes_only_hosts_for_its_record(project, engine_of, statements):
    project.define(by_time({"00:00": f"{REPORT}.yearly().environments('staging')"}))
    engine = engine_of(project)
    for minute in ("03:00", "03:01"):
        with engine.store.write() as tx:
            statements.clear()
            record_tick(engine, tx, instant(minute), source="cron")
    assert [each for each in statements if "schedule_hosts" not in each] == []


def test_an_answer_takes_as_many_statements_after_a_long_history(project, engine_of, statements):
    project.define(f"{REPORT}.every_minute()")
    record(project.store, "report", "01:00", "failed", exit_code=1)
    engine, counts = engine_of(project), []
    for later in (minutes("01:01", 1), minutes("01:02", 100)):
        for slot in later:
            record(project.store, "report", slot)
        explain(engine, "report")
        statements.clear()
        assert explain(engine, "report", instant("01:00")).cause == "failed"
        counts.append(len(statements))
    assert counts[0] == counts[1]
