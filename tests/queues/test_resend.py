"""A tick sends a waiting job again when its broker has no message that can start it."""

from contextlib import closing

import pytest
from rq import Queue
from sqlalchemy import text

from scheduler_core.queues.broker import Message
from scheduler_core.queues.rq_broker import RQBroker
from scheduler_core.time_limits import JOB_START_WITHIN
from tests.queues.brokers import kill_family
from tests.support.project import BIN
from tests.support.ticking import ticks
from tests.support.waiting import free_port, is_alive, wait_until

ONE_JOB = 'schedule.job(mark, "ran").name("job").daily_at("03:00").without_overlapping()\n'
# The tick's child has found the lost messages, and stays there until the test releases it.
SLOW_CHECK = """
from scheduler_core.queues.rq_broker import RQBroker

def find_lost(self, waiting, now, really=RQBroker.find_lost):
    lost = really(self, waiting, now)
    linger()
    return lost

RQBroker.find_lost = find_lost
"""


@pytest.fixture
def queue(rq):
    return Queue(connection=rq.redis.client)


@pytest.mark.parametrize("loss", ["everything", "the job's key", "the queue's key"])
def test_a_lost_message_is_sent_again_for_the_time_that_is_left(rq, queue, loss):
    rq.define(ONE_JOB)
    rq.tick()
    (first,) = queue.jobs
    keys = {"the job's key": [first.key], "the queue's key": [queue.key]}
    rq.redis.client.delete(*keys.get(loss) or rq.redis.client.keys())
    rq.tick("03:30")
    assert queue.job_ids == [first.id]
    assert queue.jobs[0].ttl == pytest.approx(1800, abs=120)
    rq.drain()
    assert (rq.statuses(), rq.ledger()) == (["succeeded"], ["ran"])


def test_a_message_that_waits_or_is_with_a_worker_is_left_alone(rq, queue):
    rq.define(ONE_JOB + '"supervise" in sys.argv and linger()')
    rq.tick()
    sent_at = queue.jobs[0].enqueued_at
    rq.tick("03:01")
    assert [job.enqueued_at for job in queue.jobs] == [sent_at]
    worker = rq.worker()
    rq.lingering()
    rq.tick("03:02")
    assert (rq.statuses(), queue.count) == (["queued"], 0)
    family = kill_family(worker)
    wait_until(lambda: not any(is_alive(each.pid) for each in family))
    rq.tick("03:03")
    assert queue.count == 1


def test_two_hosts_that_send_it_again_leave_one_message(rq, queue):
    rq.define(ONE_JOB)
    rq.tick()
    queue.empty()
    message = Message(rq.run("job"), JOB_START_WITHIN, JOB_START_WITHIN)
    with closing(RQBroker(rq.redis.url)) as broker:
        for _ in range(2):
            broker.send_again(rq.engine().tasks.find("job"), message)
    assert queue.count == 1


@pytest.mark.parametrize(("others", "sent_again_at"), [(0, "03:01"), (3, "03:04")])
def test_a_lost_celery_message_is_sent_again(celery, others, sent_again_at):
    celery.define(ONE_JOB)
    celery.tick()
    redis = celery.redis.client
    redis.delete("celery")
    for _ in range(others):
        redis.lpush("celery", "the app's own")
    ticks(celery, *sorted({"03:01", sent_again_at}), "03:05")
    assert redis.llen("celery") == others + 1
    redis.ltrim("celery", 0, 0)
    celery.worker()
    assert (celery.ended("job").status, celery.ledger()) == ("succeeded", ["ran"])


def test_a_slot_that_supersedes_a_job_takes_over_its_message(rq, queue):
    rq.define(ONE_JOB.replace('daily_at("03:00")', "every_minute()"))
    rq.tick()
    first = queue.job_ids
    ticks(rq, "03:01", "03:02")
    assert queue.job_ids == first
    rq.drain()
    assert (rq.statuses(), rq.ledger()) == (["missed", "missed", "succeeded"], ["ran"])


def test_a_lost_message_is_sent_again_for_the_slot_that_took_it_over(rq, queue):
    rq.define(ONE_JOB.replace('daily_at("03:00")', "every_minute()"))
    rq.tick()
    rq.redis.client.flushall()
    rq.tick("03:01")
    rq.drain()
    assert (rq.statuses(), rq.ledger()) == (["missed", "succeeded"], ["ran"])


def test_a_slot_that_takes_over_a_message_has_an_hour_of_its_own(rq, queue):
    rq.define(ONE_JOB.replace('daily_at("03:00")', 'cron("0,59 3 * * *")'))
    ticks(rq, "03:00", "03:59")
    queue.jobs[0].delete()
    rq.tick("04:01")
    assert queue.jobs[0].ttl == pytest.approx(58 * 60, abs=120)
    assert rq.statuses() == ["missed", "queued"]


@pytest.mark.parametrize("frequency", ['daily_at("03:00")', "every_minute()"])
def test_a_waiting_job_follows_its_task_to_another_queue(rq, queue, frequency):
    job = ONE_JOB.replace('daily_at("03:00")', frequency)
    rq.define(job.replace(".name", '.on_queue("typo").name'))
    rq.tick()
    rq.define(job)
    rq.tick("03:01")
    assert (rq.runs()[-1].queue, queue.job_ids) == ("default", [rq.runs()[-1].job_id])


def test_a_job_is_lost_after_its_hour_even_while_a_define_function_fails(rq):
    rq.define(ONE_JOB)
    rq.tick("02:59")
    rq.define(ONE_JOB + "schedule.define(lambda schedule: 1 / 0)")
    for minute in ("03:00", "03:59", "04:01"):
        rq.tick(minute, code=None)
    assert rq.statuses("job") == ["lost"]


def test_a_rejected_write_does_not_have_other_runs_sent_twice(rq, queue):
    rq.define(ONE_JOB + 'schedule.exec("true").name("picky").daily_at("03:00")')
    rq.tick("02:59")
    refusal = "SELECT RAISE(ABORT, 'no') FROM schedule_tasks WHERE id = NEW.task_id AND name = "
    with rq.store.write() as tx:
        tx.execute(
            text(f"CREATE TRIGGER picky BEFORE INSERT ON schedule_runs BEGIN {refusal}'picky'; END")
        )
    assert "picky cannot be recorded" in rq.tick("03:00", code=1).stderr
    assert queue.count == 1


def test_a_job_outlives_a_gap_in_the_ticks_and_a_clock_that_is_ahead(rq, queue):
    rq.define(ONE_JOB)
    rq.tick()
    queue.empty()
    rq.tick("05:00")
    rq.drain()
    assert (rq.statuses(), rq.ledger()) == (["succeeded"], ["ran"])


def test_a_job_is_sent_once_its_broker_is_back(rq):
    rq.define(ONE_JOB + 'app.config["SCHEDULE_QUEUE"] = os.environ["BROKER"]')
    away = rq.tick(env={"BROKER": f"redis://127.0.0.1:{free_port()}"})
    assert "Jobs wait for the next tick" in away.stderr
    rq.env["BROKER"] = rq.redis.url
    rq.tick("03:01")
    rq.drain()
    assert (rq.statuses(), rq.run("job").reason, rq.ledger()) == (["succeeded"], None, ["ran"])


def test_a_worker_skips_a_job_under_a_switch_and_leaves_one_after_an_interrupt(rq):
    rq.define(ONE_JOB + 'schedule.job(mark, "off").name("off").daily_at("03:00")')
    rq.tick()
    rq.cli("disable", "off")
    rq.cli("interrupt", "--wait")
    rq.drain()
    assert [run.cause or run.waits_for for run in rq.runs()] == ["tick", "disabled"]
    rq.tick("03:01")
    rq.drain()
    assert (rq.statuses(), rq.ledger()) == (["succeeded", "skipped"], ["ran"])


def test_a_job_that_ends_during_the_check_is_not_sent_again(rq, queue):
    rq.define(ONE_JOB + SLOW_CHECK)
    rq.env["SCHEDULE_HOOK_TIMEOUT"] = "5m"
    rq.tick()
    queue.empty()
    tick = rq.spawn("run")
    rq.lingering()
    rq.cli("stop", "job")
    rq.release()
    assert (tick.communicate(timeout=60)[1], tick.returncode) == ("", 0)
    assert (rq.statuses(), queue.count) == (["stopped"], 0)


def test_a_worker_that_cannot_boot_gets_one_try_for_each_tick_until_the_deadline(rq, queue):
    rq.define(ONE_JOB + 'if "supervise" in sys.argv: mark("tried"); sys.exit("half a deploy")')
    rq.tick()
    rq.start_worker(BIN / "rq", "worker", f"--url={rq.redis.url}")
    failed = queue.failed_job_registry
    for tries, next_tick in enumerate(["03:59", "04:01"], start=1):
        wait_until(lambda: failed.count)
        assert (rq.statuses(), rq.ledger()) == (["queued"], ["tried"] * tries)
        rq.tick(next_tick)
    assert (rq.statuses(), rq.locks(), queue.count) == (["lost"], [], 0)
    assert failed.get_job_ids() == [rq.run("job").job_id]
    assert rq.ledger() == ["tried"] * 2


def test_a_job_waits_on_while_the_broker_is_down(rq):
    rq.define(ONE_JOB + 'schedule.call(mark, "local").name("local").daily_at("03:01")')
    rq.tick()
    rq.redis.stop()
    assert "could not be checked: cannot use the broker" in rq.tick("03:01").stderr
    assert (rq.statuses(), rq.ledger()) == (["queued", "succeeded"], ["local"])


def test_a_tick_asks_the_broker_only_in_a_child(rq):
    rq.define(ONE_JOB)
    tick = "from app import *; app.test_cli_runner().invoke(args='schedule run')"
    loaded = "{'rq', 'redis'} & set(sys.modules)"
    for minute in ("03:00", "03:01"):
        rq.set_time(minute)
        rq.start(BIN / "python", "-c", f"{tick}; mark('loaded:', *{loaded})").wait(60)
    assert rq.ledger() == ["loaded:", "loaded:"]
    assert rq.statuses() == ["queued"]
