import signal

from rq import Queue, Worker
from rq.serializers import JSONSerializer

from scheduler_core.actions import run_now
from scheduler_core.diagnosis.doctor.queues import examine_queues
from scheduler_core.queues import overview
from scheduler_core.store import activity, locks
from scheduler_core.store.models import Actor
from tests.queues.brokers import PASSWORD, with_hangups
from tests.support.dashboard import record
from tests.support.project import BIN
from tests.support.waiting import wait_until

FAILS_UNTIL_MENDED = """
    def sync():
        assert (HERE / "mended").exists(), "the feed is broken"

    schedule.job(sync).name("sync").every_minute().without_overlapping()
"""


def failed_in_rq(project):
    return Queue(connection=project.redis.client).failed_job_registry.get_job_ids()


def test_a_plain_rq_worker_will_do_and_sets_no_time_limit(rq):
    rq.define('schedule.job(print, "hello").name("job").every_minute()')
    rq.tick()
    (job,) = Queue(connection=rq.redis.client).jobs
    assert (job.timeout, job.args) == (-1, (1, rq.run("job").job_id))
    rq.start_worker(BIN / "rq", "worker", f"--url={rq.redis.url}")
    assert (rq.ended("job").status, rq.log("job")) == ("succeeded", "hello\n")


def test_the_apps_own_queue_gives_the_name_the_connection_and_the_serializer(rq):
    rq.define(f"""
        import redis, rq
        connection = redis.Redis("127.0.0.1", {rq.redis.port}, password={PASSWORD!r})
        app.config["SCHEDULE_QUEUE"] = rq.Queue(
            "shop", connection=connection, serializer="rq.serializers.JSONSerializer"
        )
        schedule.job(print).name("job").every_minute()
    """)
    rq.tick()
    (job,) = Queue("shop", connection=rq.redis.client, serializer=JSONSerializer).jobs
    assert job.args == [1, rq.run("job").job_id]
    rq.drain()
    assert rq.statuses() == ["succeeded"]


def test_a_failed_job_is_retried_as_a_new_run_that_respects_the_lock(rq):
    rq.define(FAILS_UNTIL_MENDED)
    rq.tick("03:00")
    rq.drain()
    failure = rq.run("sync")
    assert failed_in_rq(rq) == [failure.job_id]
    result = Queue(connection=rq.redis.client).fetch_job(failure.job_id).latest_result()
    assert "the feed is broken" in result.exc_string
    assert "sync" in rq.cli("queue", "failed").stdout

    rq.tick("03:01")
    with rq.store.write() as tx:
        locks.take(tx, [(rq.run("sync"), None)])
    assert "holds the lock" in rq.cli("queue", "retry", "1", code=1).stderr
    rq.cli("stop", "sync")
    rq.release("mended")
    assert "is retried as run 4" in rq.cli("queue", "retry", "all").stdout
    rq.drain()
    assert rq.statuses() == ["failed", "stopped", "skipped", "succeeded"]
    wait_until(lambda: not failed_in_rq(rq))
    assert "is not a run that" in rq.cli("queue", "retry", "1", code=1).stderr
    with rq.store.read() as tx:
        (entry,) = activity.newest(tx, 1)
    assert (entry.action, entry.run_id, entry.detail) == (
        "retry",
        4,
        "of run 1, for 2027-03-01 03:00 UTC",
    )


def test_jobs_of_different_tasks_are_retried_with_one_start_of_the_app(rq):
    rq.define("""
        mark("boot")
        for name in "abc":
            schedule.job(print).name(name).every_minute()
    """)
    for name, at in (("a", "02:00"), ("b", "02:01"), ("gone", "02:02"), ("c", "02:03")):
        record(rq.store, name, at, "failed", is_job=True)
    record(rq.store, "a", "02:04", "failed", is_job=True)
    done = rq.cli("queue", "retry", "--all", code=1)
    assert done.stdout.splitlines() == [
        f"Run {old} of {name} is retried as run {new}."
        for old, name, new in ((1, "a", 6), (2, "b", 7), (4, "c", 8), (5, "a", 9))
    ]
    assert "Run 3 was not retried: No task is named 'gone'" in done.stderr
    assert [job.args[0] for job in Queue(connection=rq.redis.client).jobs] == [6, 7, 8, 9]
    # The command's own, and one for each of the two batches.
    assert rq.ledger() == ["boot"] * 3


def test_each_job_of_a_batch_leads_to_the_reason_why_the_app_did_not_boot(rq):
    rq.define("""
        assert "child" not in sys.argv, "half a deploy"
        for name in "ab":
            schedule.job(print).name(name).every_minute()
    """)
    for name in "ab":
        record(rq.store, name, "02:00", "failed", is_job=True)
    rq.cli("queue", "retry", "--all", code=1)
    assert "half a deploy" in rq.log("a")
    assert (rq.run("b").cause, rq.run("b").notes) == ("boot_failed", ["The log of run 3 says why."])


def test_pruning_takes_only_old_failures_off_both_lists(rq):
    rq.define(FAILS_UNTIL_MENDED.replace("every_minute()", "every_three_hours()"))
    for hour in ("03:00", "06:00"):
        rq.tick(hour)
        rq.drain()
    assert rq.cli("queue", "prune-failed", "--hours", "2").stdout == "Pruned 1 failed job.\n"
    assert [job["job_id"] for job in rq.json("queue", "failed")] == failed_in_rq(rq)
    assert failed_in_rq(rq) == [rq.run("sync").job_id]
    assert rq.statuses() == ["failed", "failed"]


def test_restart_lets_a_worker_finish_its_job_and_exit(rq):
    rq.define("""
        schedule.job(linger).name("long").every_minute()
        schedule.job(print).name("next").every_minute()
    """)
    rq.tick()
    worker = rq.worker()
    rq.lingering()
    seen = overview.overview(rq.engine())
    assert [each.state for each in seen.workers] == ["busy"]
    assert [job.reason for job in seen.waiting] == ["every worker on queue default is busy"]
    (listed,) = Worker.all(rq.redis.client)
    for _ in range(2):
        assert "1 worker will" in rq.cli("queue", "restart").stdout
        wait_until(lambda: listed.shutdown_requested_date)
    rq.release()
    assert worker.wait(60) == 0
    assert rq.statuses() == ["succeeded", "queued"]
    assert rq.worker_log().count("Received shutdown command") == 1


def test_an_idle_worker_leaves_after_its_max_time(rq):
    rq.define("")
    assert rq.worker("--max-time", "1").wait(60) == 0
    assert "Listening on default" in rq.worker_log()


def test_the_schedule_can_run_its_own_worker(rq):
    rq.define("""
        schedule.defaults().every_minute()
        (schedule.command("schedule queue work --stop-when-empty --max-time 50")
            .name("worker").without_overlapping())
        schedule.job(mark, "ran").name("job").on_queue("exports")
    """)
    rq.tick()
    assert (rq.statuses(), rq.ledger()) == (["succeeded", "succeeded"], ["ran"])
    assert list(examine_queues(rq.engine())) == []


def test_a_lane_waits_for_its_jobs_except_the_last(rq):
    rq.define("""
        with schedule.group().every_minute().in_sequence("nightly"):
            schedule.call(mark, "first").name("first")
            schedule.job(lambda: linger() or 1 / 0).name("second")
            schedule.call(mark, "third").name("third")
            schedule.job(print).name("last").on_queue("elsewhere")
    """)
    rq.worker("--queue", "default")
    tick = rq.spawn("run")
    pid = rq.lingering()
    assert rq.statuses() == ["succeeded", "running", "queued", "queued"]
    rq.release()
    wait_until(lambda: rq.runs("last")[0].waits_for == "worker")
    # The tick watches its jobs until its minute ends.
    rq.set_time("03:01")
    assert tick.wait(60) == 0
    assert rq.statuses() == ["succeeded", "failed", "succeeded", "queued"]
    assert rq.ledger() == ["first", f"pid {pid}", "third"]


def test_a_lane_that_waits_for_a_job_outlives_its_tick(rq):
    rq.define("""
        with schedule.group().daily_at("03:00").in_sequence("nightly"):
            schedule.job(print).name("job")
            schedule.call(print).name("after")
    """)
    tick = rq.spawn("run", **with_hangups(signal.SIG_DFL))
    wait_until(lambda: Queue(connection=rq.redis.client).count)
    tick.send_signal(signal.SIGHUP)
    tick.wait(60)
    rq.tick("03:01")
    assert [run.waits_for for run in rq.runs()] == ["worker", "lane"]
    rq.drain()
    rq.tick("03:02")
    assert rq.statuses() == ["succeeded", "succeeded"]


def test_a_job_for_every_server_runs_on_each_and_not_in_the_queue(rq):
    rq.define('schedule.job(print).name("job").every_minute().on_every_server()')
    for host in ("web-1", "web-2"):
        rq.tick(env={"SCHEDULE_HOST": host})
    assert [(run.status, run.host, run.queue) for run in rq.runs()] == [
        ("succeeded", "web-1", None),
        ("succeeded", "web-2", None),
    ]


def test_a_test_run_follows_its_job_through_the_queue(rq):
    rq.define('schedule.job(print, "hello").name("job").on_demand()')
    test = rq.spawn("test", "job")
    assert test.stderr.readline() == "Run 1 is queued: no worker is listening on queue default.\n"
    rq.drain()
    assert (test.communicate(timeout=60)[0], test.returncode) == ("hello\n", 0)

    test = rq.spawn("test", "job", **with_hangups(signal.SIG_DFL))
    test.stderr.readline()
    test.send_signal(signal.SIGHUP)
    assert test.wait(60) == 1

    assert rq.cli("test", "job", "--here").stdout == "hello\n"
    assert [(run.status, run.host) for run in rq.runs()] == [
        ("succeeded", "worker-1"),
        ("stopped", "web-1"),
        ("succeeded", "web-1"),
    ]


def test_the_dashboards_test_run_goes_to_the_queue(rq, monkeypatch):
    rq.define('schedule.job(print, "hello").name("job").on_demand()')
    rq.env["SCHEDULE_APP"] = str(rq.folder / "app.py")
    engine = rq.engine()
    for key, value in rq.env.items():
        monkeypatch.setenv(key, value)
    run = run_now.wait_until_sent(
        engine, run_now.run_detached(engine, "job", Actor("admin", "web"))
    )
    assert (run.status, run.queue, run.spool) == ("queued", "default", None)
    rq.drain()
    assert (rq.statuses(), rq.log("job")) == (["succeeded"], "hello\n")
