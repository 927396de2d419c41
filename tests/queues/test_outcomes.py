"""What holds with either library."""

import os
import signal

from scheduler_core.diagnosis.doctor.queues import examine_queues
from scheduler_core.queues import overview
from tests.queues.brokers import PASSWORD, kill_family
from tests.support.ticking import ticks
from tests.support.waiting import is_alive, wait_until


def test_a_run_follows_its_job_to_its_outcome_on_the_worker(each_queue):
    project = each_queue
    project.define("""
        from flask import current_app

        def export(month, *, handle):
            print("exporting", month, current_app.name, os.environ["TOKEN"], handle())

        def flaky():
            assert os.environ["SCHEDULE_ATTEMPT"] == "2"

        schedule.defaults().every_minute()
        (schedule.job(export, "May", handle=lambda: "unpicklable").name("good")
            .env(TOKEN="kept-at-home").before(lambda: mark("before"))
            .on_success(lambda run: mark("success on", run.host)))
        schedule.job(lambda: 1 / 0).name("bad").on_failure(lambda run: mark("failure", run.status))
        schedule.job(flaky).name("flaky").retry(1, "10ms")
        schedule.job(wait_for, "never").name("slow").timeout("200ms")
    """)
    project.tick()
    assert {(run.status, run.queue) for run in project.runs()} == {
        ("queued", project.default_queue)
    }
    assert project.ledger() == []
    client = project.redis.client
    assert client.dbsize()
    assert not any(b"kept-at-home" in client.dump(key) for key in client.scan_iter())

    project.worker()
    assert project.ended("slow").status == "timed_out"
    good = project.ended("good")
    assert (good.status, good.host) == ("succeeded", "worker-1")
    assert project.log("good") == "exporting May app kept-at-home unpicklable\n"
    assert project.ended("bad").status == "failed"
    assert "ZeroDivisionError" in project.log("bad")
    assert (project.ended("flaky").status, project.run("flaky").attempt) == ("succeeded", 2)
    assert project.ledger() == ["before", "success on worker-1", "failure failed"]
    assert [job["name"] for job in project.json("queue", "failed")] == ["slow", "bad"]


def test_a_job_takes_its_lock_when_it_starts_and_stop_reaches_the_worker(each_queue):
    project = each_queue
    project.define('schedule.job(linger).name("long").every_minute().without_overlapping()')
    project.tick("03:00")
    project.tick("03:01")
    assert project.locks() == []
    project.worker()
    pid = project.lingering()
    project.tick("03:02")
    assert project.statuses() == ["missed", "running", "skipped"]
    project.cli("stop", "long")
    wait_until(lambda: project.statuses()[1] == "stopped")
    assert not is_alive(pid)
    assert project.locks() == []


def test_a_job_whose_worker_is_killed_is_ended_and_lost(each_queue):
    project = each_queue
    project.define("""
        (schedule.job(linger).name("long").every_minute().without_overlapping()
            .on_failure(lambda run: mark(run.status)))
    """)
    project.tick()
    worker = project.worker()
    pid = project.lingering()
    worker.kill()
    run = project.ended("long")
    assert (run.status, run.reason) == ("lost", "its worker on worker-1 died")
    assert not is_alive(pid)
    assert project.locks() == []
    wait_until(lambda: "lost" in project.ledger())


def test_the_next_tick_finds_a_run_lost_with_all_of_its_worker(rq):
    rq.define('schedule.job(linger).name("long").every_minute().without_overlapping()')
    rq.tick()
    worker = rq.worker()
    rq.lingering()
    family = kill_family(worker)
    wait_until(lambda: not any(is_alive(each.pid) for each in family))
    rq.tick("03:01")
    assert rq.statuses() == ["lost", "queued"]
    # RQ itself would list the dead worker for minutes.
    assert overview.waiting_reason(rq.engine(), rq.run("long")) == (
        "no worker is listening on queue default"
    )


def test_a_job_that_nobody_takes_is_explained_and_lost_at_its_deadline(each_queue):
    project = each_queue
    project.define("""
        (schedule.job(mark, "ran").name("export").daily_at("03:00").on_queue("exports")
            .without_overlapping().on_failure(lambda run: mark(run.status)))
    """)
    project.tick("03:00")
    engine, nobody = project.engine(), "no worker is listening on queue exports"
    seen = overview.overview(engine)
    assert seen.queues == [("exports", 1, 0, nobody)]
    assert [(job.run.name, job.reason) for job in seen.waiting] == [("export", nobody)]
    assert overview.obstacle(engine, engine.tasks.find("export")) == nobody
    (problem,) = list(examine_queues(engine))
    assert problem[1:3] == ("problem", f"Jobs cannot run: {nobody}.")
    assert problem.fix.advice.endswith(" exports")

    project.tick("03:59")
    assert project.statuses() == ["queued"]
    project.tick("04:01")
    run = project.run("export")
    assert (run.status, run.reason) == ("lost", "no worker took it from queue exports in 1 h")
    assert (project.locks(), project.ledger()) == ([], ["lost"])


def test_a_broker_that_is_down_holds_up_its_jobs_for_an_hour_and_nothing_else(each_queue):
    project = each_queue
    project.define("""
        schedule.defaults().daily_at("03:00").without_overlapping()
        schedule.job(print).name("one").on_failure(lambda: mark("hook"))
        schedule.job(print).name("two")
        schedule.call(print).name("local")
    """)
    project.redis.stop()
    printed = project.tick()
    assert project.statuses() == ["queued", "queued", "succeeded"]
    assert "refused" in project.cli("why", "one").stdout
    ticks(project, "03:59", "04:01")
    assert project.statuses() == ["failed", "failed", "succeeded"]
    for run in project.runs()[:2]:
        assert f"cannot use the broker redis://127.0.0.1:{project.redis.port}" in run.reason
        assert "refused" in run.reason
    assert (project.locks(), project.ledger()) == ([], ["hook"])
    engine = project.engine()
    seen = overview.overview(engine)
    assert "refused" in seen.error
    assert seen.failed_count == 2
    assert PASSWORD not in f"{printed}{project.runs()}{seen}{list(examine_queues(engine))}"


def test_a_broker_that_hangs_delays_no_other_task_and_no_page(each_queue):
    project = each_queue
    project.define("""
        schedule.job(print).name("job").every_minute()
        schedule.call(print).name("local").every_minute()
    """)
    os.kill(project.redis.process.pid, signal.SIGSTOP)
    tick = project.spawn("run")
    engine = project.engine()
    with engine.app.test_request_context():
        # The client's own timeout, with its other message, would come two seconds later.
        assert overview.overview(engine).error.endswith("does not answer")
    assert tick.wait(60) == 0
    job, local = project.runs()
    assert (job.waits_for, local.status) == ("broker", "succeeded")
    assert "Timeout" in job.reason
    assert local.started_at < job.heartbeat_at
