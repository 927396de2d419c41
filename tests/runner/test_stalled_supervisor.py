"""A tick ends the run of a supervisor that is frozen, and that supervisor then wakes up."""

import signal

import pytest


@pytest.mark.parametrize("retry", ["", '.retry(1, delay="1s")'])
def test_the_outcome_that_the_tick_recorded_stays(project, retry):
    project.define(f"""
        @schedule.task().name("slow").hourly().timeout("2m"){retry}.after(lambda: mark("after"))
        def slow():
            mark("pid", os.getpid())
            wait_for("release")
    """)
    first = project.spawn("run")
    project.lingering()
    # Inside a transaction, so that it is not frozen while it has the database's lock.
    with project.store.write():
        first.send_signal(signal.SIGSTOP)
    project.clock.skip(180)
    project.tick("03:03")
    assert project.statuses() == ["timed_out"]
    first.send_signal(signal.SIGCONT)
    first.wait()
    assert project.statuses() == ["timed_out"]
    assert [line.split()[0] for line in project.ledger()] == ["pid", "after"]
