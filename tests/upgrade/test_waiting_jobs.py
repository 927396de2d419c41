"""A job that waits in its queue during an upgrade runs once."""

import json

import pytest
from rq import Queue

from tests.queues.brokers import CeleryProject, RQProject
from tests.upgrade.released import load_with_celery_message, load_with_rq_message, read

ONE_JOB = 'schedule.job(mark, "ran").name("job").daily_at("03:00")'


@pytest.mark.parametrize("first", ["worker", "tick"])
def test_the_releases_rq_message_fails_and_the_next_tick_sends_the_job_again(
    project, redis_server, first
):
    shop = RQProject(project, redis_server)
    load_with_rq_message(shop)
    queue = Queue("exports", connection=redis_server.client)
    if first == "tick":
        shop.tick("03:21")
    shop.drain()
    assert (shop.statuses("export"), queue.failed_job_registry.count) == (["queued"], 1)

    shop.tick("03:22")
    shop.drain()
    assert (shop.statuses("export"), shop.ledger().count("export")) == (["succeeded"], 1)
    assert (queue.count, queue.failed_job_registry.count) == (0, 0)
    assert [lock.run.name for lock in shop.locks()] == ["import"]


def test_the_releases_celery_message_starts_its_job(project, redis_server):
    shop = CeleryProject(project, redis_server)
    load_with_celery_message(shop)
    shop.worker("--queues=exports")
    assert (shop.ended("export").status, shop.ledger()) == ("succeeded", ["export"])


# What follows is spelled out because it outlives a deploy, in messages and in running workers.
# README.md says what to do if one of these tests fails.


def test_an_rq_message_names_the_same_function_as_before(project, redis_server):
    shop = RQProject(project, redis_server)
    shop.define(ONE_JOB)
    shop.tick()
    (job,) = Queue(connection=redis_server.client).jobs
    assert (job.func_name, job.args, job.kwargs) == (
        "scheduler_core.queues.entry.run_from_rq",
        (1, shop.run("job").job_id),
        {},
    )
    assert callable(job.func)


def test_a_worker_of_the_release_can_start_a_job_and_read_its_result(project, redis_server):
    shop = CeleryProject(project, redis_server)
    shop.define(ONE_JOB)
    shop.tick()
    headers = json.loads(redis_server.client.lindex("celery", 0))["headers"]
    assert headers["task"] == read("celery.json")["headers"]["task"]
    assert headers["argsrepr"] == repr((1, headers["id"]))
    printed = shop.cli("queue", "supervise", "--worker=elsewhere/1/1", "--", "1", headers["id"])
    assert printed.stdout == '\0tickboard-verdict:[false, "run 1 of job succeeded"]\n'
    assert shop.ledger() == ["ran"]
