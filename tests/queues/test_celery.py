import json

import pytest

from scheduler_core.diagnosis.doctor.queues import examine_queues
from scheduler_core.queues import overview
from tests.support.waiting import wait_until


def stored_result(project, run):
    stored = project.redis.client.get(f"celery-task-meta-{run.job_id}")
    return stored and json.loads(stored)


@pytest.mark.parametrize("pool", ["prefork", "threads", "solo"])
def test_a_bound_task_retries_itself_to_its_true_outcome(celery, pool):
    celery.define("""
        from celery.utils.log import get_task_logger

        @celery.task(bind=True, name="charge")
        def charge(self, amount, *, currency):
            mark(time.time())
            if not self.request.retries:
                raise self.retry(countdown=0.3)
            get_task_logger(__name__).info("charged %s %s", amount, currency)
            return amount

        schedule.job(charge.s(5), currency="EUR").every_minute()
    """)
    celery.worker(f"--pool={pool}")
    celery.tick()
    run = celery.ended("charge")
    assert (run.status, run.host) == ("succeeded", "worker-1"), celery.log("charge")
    first, second = map(float, celery.ledger())
    assert second - first >= 0.3
    assert "charged 5 EUR" in celery.log("charge")
    assert stored_result(celery, run)["result"] == 5


def test_a_task_goes_where_celery_would_send_it(celery):
    celery.define("""
        celery.conf.task_routes = {"routed": {"queue": "by-route"}, "*": {"queue": "the-rest"}}
        routed = celery.task(name="routed")(linger)
        declared = celery.task(name="declared", queue="by-task")(linger)

        schedule.defaults().every_minute()
        schedule.job(routed)
        schedule.job(declared)
        schedule.job(declared.s().set(queue="by-signature")).name("signature")
        schedule.job(declared).name("overridden").on_queue("by-schedule")
        schedule.job(routed.si() | declared.si()).name("chain")
        schedule.job(print)
    """)
    celery.tick()
    expected = ["by-route", "by-task", "by-signature", "by-schedule", "by-route", "the-rest"]
    assert [run.queue for run in celery.runs()] == expected
    for queue in expected:
        assert celery.redis.client.llen(queue) == expected.count(queue)


def test_a_job_that_celery_cannot_route_fails_alone(celery):
    celery.define("""
        celery.conf.task_create_missing_queues = False
        schedule.job(print).name("astray").every_minute().on_queue("typo")
        schedule.job(print).name("sound").every_minute()
    """)
    celery.tick()
    assert celery.statuses() == ["failed", "queued"]
    assert "'typo' missing from task_queues" in celery.run("astray").reason
    misrouted, unserved = list(examine_queues(celery.engine()))
    assert misrouted.message.startswith("Jobs cannot run: Celery cannot route astray")
    assert unserved.message == "Jobs cannot run: no worker is listening on queue celery."


def test_a_tasks_own_options_hold(celery):
    celery.define("""
        from celery.signals import worker_process_init

        celery.conf.task_time_limit = 0.2
        prepared = []
        worker_process_init.connect(lambda **_: prepared.append("prepared"), weak=False)

        @celery.task(name="gives-up", autoretry_for=[KeyError], max_retries=2,
                     default_retry_delay=0, time_limit=60)
        def gives_up():
            mark(*prepared)
            raise KeyError("rate")

        @celery.task(time_limit=60)
        def add(a, b):
            print(a + b)
            return a + b

        schedule.defaults().every_minute()
        schedule.job(gives_up)
        schedule.job(add.s(1, 2) | add.s(4)).name("chain")
        schedule.job(celery.task(name="soft", soft_time_limit=0.1, time_limit=60)(linger))
        schedule.job(celery.task(name="hard")(wait_for))
        schedule.job(celery.signature("elsewhere"))
    """)
    celery.tick()
    celery.worker()
    assert celery.ended("elsewhere").status == "failed"
    assert "elsewhere is not defined in this app" in celery.log("elsewhere")
    assert celery.statuses() == ["failed", "succeeded", "failed", "failed", "failed"]
    assert celery.ledger().count("prepared") == 3
    assert "in gives_up" in celery.log("gives-up")
    assert celery.log("gives-up").count("Traceback") == 1
    assert stored_result(celery, celery.run("gives-up"))["status"] == "FAILURE"
    assert celery.log("chain") == "3\n7\n"
    assert "SoftTimeLimitExceeded" in celery.log("soft")
    assert "time_limit of 0.2 s is exceeded" in celery.log("hard")


def test_a_message_delivered_twice_runs_once(celery):
    celery.define('schedule.job(mark, "ran").name("job").every_minute()')
    celery.tick()
    celery.redis.client.lpush("celery", celery.redis.client.lindex("celery", 0))
    celery.worker()
    wait_until(lambda: "dropped: run 1 of job succeeded" in celery.worker_log())
    assert celery.ledger() == ["ran"]


def test_flasks_factory_pattern_needs_no_more_set_up(celery):
    (celery.folder / "shop.py").write_text(f"""
from celery import Celery, Task, shared_task
from flask import Flask, current_app
from scheduler_core import Scheduler
from tests.support.clock import SharedClock

schedule = Scheduler(clock=SharedClock("clock.json"))

@shared_task(ignore_result=True)
def greet():
    print("hello from", current_app.name)

schedule.job(greet).every_minute()

def create_app():
    app = Flask(__name__, instance_path={str(celery.folder / "instance")!r})
    schedule.init_app(app)

    class FlaskTask(Task):
        def __call__(self, *args, **kwargs):
            with app.app_context():
                return self.run(*args, **kwargs)

    celery = Celery(app.name, task_cls=FlaskTask, broker={celery.redis.url!r})
    celery.set_default()
    app.config["SCHEDULE_QUEUE"] = app.extensions["celery"] = celery
    return app
""")
    (celery.folder / "make_celery.py").write_text(
        "from shop import create_app\ncelery = create_app().extensions['celery']\n"
    )
    celery.worker(module="make_celery")
    celery.tick(env={"FLASK_APP": "shop"})
    assert celery.ended("shop.greet").succeeded
    assert celery.log("shop.greet") == "hello from shop\n"


def test_a_worker_that_has_not_loaded_the_app_is_pointed_out(celery):
    celery.define('schedule.job(print).name("job").every_minute()')
    (celery.folder / "bare.py").write_text(
        f"from celery import Celery\ncelery = Celery(broker={celery.redis.url!r})\n"
    )
    celery.worker("--hostname=bare@host-a", module="bare")
    celery.worker("--hostname=whole@host-b")
    engine = celery.engine()
    workers = wait_until(lambda: len(found := overview.overview(engine).workers) == 2 and found)
    assert [(each.host, each.queues) for each in workers] == [
        ("host-a", ("celery",)),
        ("host-b", ("celery",)),
    ]
    (problem,) = wait_until(
        lambda: [each for each in examine_queues(engine) if "has not loaded" in each.message]
    )
    assert problem.message.startswith("Jobs cannot run: the worker bare@host-a ")


def test_work_and_restart_point_to_celerys_commands(celery):
    celery.define("")
    assert "celery -A <your module> worker" in celery.cli("queue", "work", code=1).stderr
    assert "control shutdown" in celery.cli("queue", "restart", code=1).stderr
