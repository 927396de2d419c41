from scheduler_core.reasons import Cause
from scheduler_core.store.tables import runs


def test_each_code_fits_its_column_and_has_words_of_its_own():
    names = list(Cause.__members__)
    assert [name for name in names if len(name) > runs.c.cause.type.length] == []
    # Two members with the same words would be one member, stored under the first name.
    assert [cause.name for cause in Cause] == names


def test_a_row_stores_the_code_beside_the_words(project):
    project.define("""
        schedule.exec("exit 3").name("exits").every_minute()
        schedule.exec("kill -9 $$").name("killed").every_minute()
        schedule.exec("sleep 60").name("slow").every_minute().timeout("50ms")
        schedule.exec("true").name("nowhere").every_minute().cwd("/no/such/folder")
        schedule.exec("true").name("asks").every_minute().when(lambda: 1 / 0)
        schedule.exec("true").name("fine").every_minute()
    """)
    project.tick()
    rows = {run.name: run for run in project.runs()}
    assert {name: (run.status, run.cause) for name, run in rows.items()} == {
        "exits": ("failed", "exit_code"),
        "killed": ("failed", "signal"),
        "slow": ("timed_out", "timeout"),
        "nowhere": ("failed", "start_failed"),
        "asks": ("skipped", "condition_error"),
        "fine": ("succeeded", None),
    }
    assert rows["exits"].reason == "exit code 3"
    assert rows["asks"].error_type == "ZeroDivisionError"


def test_braces_in_a_fact_stay_text():
    assert Cause.stop_request.outcome(who="{exit_code}").reason == "stopped by {exit_code}"
