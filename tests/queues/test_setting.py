import pytest

from scheduler_core.diagnosis.doctor.queues import examine_queues
from scheduler_core.queues import overview
from scheduler_core.testing import run_task
from tests.support.project import BIN
from tests.support.waiting import free_port

LIBRARIES = '*sorted({"rq", "redis", "celery", "kombu"} & set(sys.modules))'
ONE_JOB = 'schedule.job(print, "hello").name("job").every_minute()\n'


def test_with_no_queue_a_job_runs_here_and_no_library_is_imported(project):
    project.define(f'schedule.job(lambda: mark("loaded:", {LIBRARIES})).name("job").every_minute()')
    project.tick()
    assert (project.statuses(), project.ledger()) == (["succeeded"], ["loaded:"])
    assert "need no worker" in project.cli("queue", "work", code=1).stderr
    engine = project.load_app().extensions["scheduler"].engine()
    assert (overview.overview(engine), list(examine_queues(engine))) == (None, [])


def test_the_tick_itself_imports_no_library_even_with_a_queue(rq):
    rq.define(ONE_JOB)
    tick = "from app import *; app.test_cli_runner().invoke(args='schedule run')"
    rq.start(BIN / "python", "-c", f"{tick}; mark('loaded:', {LIBRARIES})").wait(60)
    assert (rq.statuses(), rq.ledger()) == (["queued"], ["loaded:"])


def test_a_missing_extra_gives_the_line_that_installs_it(project):
    project.env["SCHEDULE_QUEUE"] = f"redis://127.0.0.1:{free_port()}"
    project.define(ONE_JOB + 'sys.modules["rq"] = None')
    project.tick()
    assert "pip install 'tickboard[rq]'" in project.runs()[0].reason
    assert "pip install 'tickboard[rq]'" in project.cli("queue", "work", code=1).stderr


@pytest.mark.parametrize(
    ("value", "advice"),
    [
        ("amqp://shop:s3cret@127.0.0.1", "give a redis:// URL, an RQ queue or a Celery app"),
        ("redis://:s3cret/x@127.0.0.1", "with the password percent-encoded"),
    ],
)
def test_a_value_that_cannot_be_used_is_explained_and_not_repeated(project, value, advice):
    project.env["SCHEDULE_QUEUE"] = value
    project.define(ONE_JOB)
    project.tick()
    (problem,) = list(examine_queues(project.load_app().extensions["scheduler"].engine()))
    for text in (project.runs()[0].reason, problem.message):
        assert advice in text
        assert "s3cret" not in text


@pytest.mark.parametrize(
    "setting",
    ["", "app.config['SCHEDULE_QUEUE'] = celery; celery.conf.task_always_eager = True"],
    ids=["no queue", "always eager"],
)
def test_a_celery_task_needs_no_worker_in_development(project, setting):
    project.define(f"""
        from celery import Celery
        celery = Celery(broker="memory://", set_as_current=False)
        {setting}

        @celery.task(bind=True, name="job", shared=False)
        def job(self):
            if not self.request.retries:
                raise self.retry(countdown=0)
            print("second try")

        schedule.job(job).every_minute()
    """)
    project.tick()
    assert [(run.status, run.job_id) for run in project.runs()] == [("succeeded", None)]
    assert run_task(project.load_app(), "job").output.endswith("second try\n")
