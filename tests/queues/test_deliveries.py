"""Whatever the broker delivers, and whenever, a run starts at most once."""

import os
import signal

import pytest
from rq import Queue
from rq.job import Job

from scheduler_core.store import runs
from tests.support.waiting import wait_until

ONE_JOB = 'schedule.job(mark, "ran").name("job").daily_at("03:00").without_overlapping()\n'
# The sender stays where it is, with its message sent, until the test releases it.
SLOW_SENDER = """
from scheduler_core.queues.rq_broker import RQBroker
RQBroker.close = lambda self: "run" in sys.argv and linger()
"""


def answer_to(project, run):
    return Job.fetch(run.job_id, project.redis.client).return_value()


def test_a_message_delivered_again_runs_once(rq):
    rq.define('schedule.job(linger).name("job").daily_at("03:00")')
    rq.tick()
    queue = Queue(connection=rq.redis.client)
    (message,) = queue.jobs
    first = rq.worker("--stop-when-empty")
    rq.lingering()
    during = queue.enqueue(message.func_name, *message.args)
    rq.drain()
    assert during.return_value() == "dropped: run 1 of job is running already"
    after = queue.enqueue(message.func_name, *message.args)
    rq.release()
    assert first.wait(60) == 0
    assert after.return_value() == "dropped: run 1 of job succeeded"
    assert (rq.statuses(), len(rq.ledger())) == (["succeeded"], 1)


def test_a_job_stopped_in_the_queue_frees_its_lock_and_never_runs(rq):
    rq.define(ONE_JOB)
    rq.tick()
    assert "stopped by" in rq.cli("stop", "job").stdout
    assert rq.locks() == []
    rq.drain()
    assert (rq.statuses(), rq.ledger()) == (["stopped"], [])


def test_a_worker_starts_a_job_that_no_tick_has_given_up(rq):
    rq.define(ONE_JOB)
    rq.tick()
    rq.set_time("04:01")
    rq.drain()
    assert (rq.statuses(), rq.ledger(), rq.locks()) == (["succeeded"], ["ran"], [])


@pytest.mark.parametrize("receiver", ["another environment", "another database"])
def test_a_message_starts_only_the_run_that_it_was_sent_for(rq, receiver):
    rq.define(ONE_JOB)
    rq.tick()
    run = rq.run("job")
    if receiver == "another environment":
        rq.env["SCHEDULE_ENVIRONMENT"] = "staging"
    else:
        with rq.store.write() as tx:
            runs.change(tx, {run.id: {"job_id": "that-of-a-run-with-the-same-number"}})
    rq.drain()
    assert "has no run 1 that waits for this message" in answer_to(rq, run)
    assert (rq.statuses(), rq.ledger()) == (["queued"], [])


def test_a_worker_may_be_done_before_the_tick_hears_from_its_sender(rq):
    rq.define(ONE_JOB + SLOW_SENDER)
    rq.env["SCHEDULE_HOOK_TIMEOUT"] = "5m"
    tick = rq.spawn("run")
    sender = rq.lingering()
    rq.worker()
    assert rq.ended("job").succeeded
    os.kill(sender, signal.SIGKILL)
    assert tick.wait(60) == 0
    assert rq.statuses() == ["succeeded"]


def test_a_send_that_timed_out_but_went_through_runs_once(rq):
    rq.define(ONE_JOB + SLOW_SENDER)
    rq.env["SCHEDULE_HOOK_TIMEOUT"] = "5m"
    tick = rq.spawn("run")
    os.kill(rq.lingering(), signal.SIGKILL)
    assert tick.wait(60) == 0
    assert rq.run("job").waits_for == "broker"
    rq.drain()
    assert (rq.statuses(), rq.ledger().count("ran")) == (["succeeded"], 1)


def test_the_next_tick_sends_the_job_of_one_that_died_while_it_sent(rq):
    rq.define(ONE_JOB.replace("every_minute", "hourly") + SLOW_SENDER)
    tick = rq.spawn("run")
    rq.lingering()
    tick.kill()
    tick.wait()
    rq.release()
    rq.tick("03:01")
    assert Queue(connection=rq.redis.client).count == 2
    rq.drain()
    assert (rq.statuses(), rq.ledger().count("ran")) == (["succeeded"], 1)


def test_a_worker_waits_for_a_database_that_is_down(rq):
    rq.define(f"""{ONE_JOB}
from scheduler_core.errors import StoreError
from scheduler_core.store.database import Store

def write(self, really=Store.write):
    if (HERE / "down").exists():
        mark("refused")
        raise StoreError("Cannot use the database.")
    return really(self)

Store.write = write
""")
    rq.tick()
    (rq.folder / "down").touch()
    rq.worker()
    wait_until(rq.ledger)
    assert rq.statuses() == ["queued"]
    (rq.folder / "down").unlink()
    assert rq.ended("job").succeeded


def test_an_app_that_no_longer_boots_on_the_worker_fails_the_run_at_once(rq):
    rq.define(ONE_JOB + 'assert "supervise" not in sys.argv, "half a deploy"')
    rq.tick()
    rq.drain()
    run = rq.run("job")
    assert (run.status, rq.locks()) == ("failed", [])
    assert run.reason.endswith("did not boot on worker-1: AssertionError: half a deploy")


def test_a_worker_without_the_task_says_so(rq):
    rq.define(ONE_JOB)
    rq.tick()
    rq.define("")
    rq.drain()
    assert "does not define it" in rq.run("job").reason
