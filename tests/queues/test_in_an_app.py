"""Jobs in an app with habits of its own."""

import sys

from tests.support.namespaces import as_process_1, assert_reaps_an_orphan
from tests.support.project import BIN

HABITS = """
    import io
    os.chdir("data")
    sys.stdout = io.StringIO()
    schedule.job(lambda: mark(Path.cwd().name)).name("job").every_minute()
"""


def test_a_job_runs_in_an_app_that_moves_and_keeps_its_output_to_itself(each_queue):
    project = each_queue
    (project.folder / "data").mkdir()
    project.define(HABITS)
    project.tick()
    project.worker()
    assert (project.ended("job").status, project.ledger()) == ("succeeded", ["data"])


def test_a_plain_rq_worker_starts_jobs_through_the_launcher(rq):
    (rq.folder / "manage.py").write_text(
        "import click, flask.cli, app\n"
        "@click.group(cls=flask.cli.FlaskGroup, create_app=lambda: app.app)\n"
        "@click.option('--shop')\n"
        "def cli(shop): app.app.config['SHOP'] = shop\n"
        "cli()\n"
    )
    rq.define('schedule.job(lambda: mark(app.config["SHOP"])).name("job").every_minute()')
    rq.env["SCHEDULE_LAUNCHER"] = f"{sys.executable} manage.py --shop north"
    rq.tick()
    rq.start_worker(BIN / "rq", "worker", f"--url={rq.redis.url}")
    assert (rq.ended("job").status, rq.ledger()) == ("succeeded", ["north"])


def test_a_worker_as_process_1_leaves_no_zombie(rq):
    rq.define("""
        schedule.job(os.system, "setsid sleep 600 >/dev/null 2>&1 &").name("job").every_minute()
    """)
    rq.tick()
    container = rq.start(*as_process_1(), BIN / "flask", "schedule", "queue", "work")
    assert_reaps_an_orphan(container).terminate()
    assert container.wait(60) == 0
    assert rq.statuses() == ["succeeded"]


def test_an_async_celery_task_that_nothing_awaits_fails(project):
    project.define("""
        from celery import Celery

        @Celery(set_as_current=False).task(name="job")
        async def job(): ...

        schedule.job(job).every_minute()
    """)
    project.tick()
    assert project.statuses() == ["failed"]
    assert "nothing awaits" in project.cli("logs", "job").stdout
