"""A job that its worker cancels is lost and alerted, and does not start again."""

import signal

import pytest
from celery import VERSION, Celery
from rq.command import send_stop_job_command

from scheduler_core.system.processes import ProcessId
from tests.queues.brokers import with_hangups
from tests.support.waiting import is_alive, wait_until

LONG_JOB = """
(schedule.job(linger).name("long").every_minute().without_overlapping().retry(1, "10ms")
    .on_failure(lambda run: mark("hook", run.status)))
"""
CANCELLED = (
    "its worker on worker-1 cancelled it (a shutdown, a revoke or a lost connection to the broker)"
)
KILLED = "the worker's process for it on worker-1 was killed"
DIED = "its worker on worker-1 died"


@pytest.fixture
def begin(http):
    """Call with a project, and get its worker once that is in the middle of the job."""

    def start(project, *arguments, setup=""):
        project.env["SCHEDULE_NOTIFY"] = f"json://127.0.0.1:{http.port}"
        project.define(setup + LONG_JOB)
        project.tick()
        # As under nohup.
        worker = project.worker(*arguments, **with_hangups(signal.SIG_IGN))
        project.lingering()
        return worker

    return start


@pytest.fixture
def reason_of_loss(http):
    """Checks all that goes with a lost run."""

    def check(project):
        run, pid = project.ended("long"), project.lingering()
        assert (run.status, project.locks()) == ("lost", []), run.reason
        assert not is_alive(pid)
        wait_until(lambda: any(run.reason.encode() in each.body for each in http.requests))
        wait_until(lambda: "hook lost" in project.ledger())
        assert project.ledger() == [f"pid {pid}", "hook lost"]
        return run.reason

    return check


def revoke(project, name):
    with Celery(broker=project.redis.url, set_as_current=False) as app:
        app.control.revoke(project.run("long").job_id, terminate=True, signal=name)


def test_celery_cancels_on_a_lost_connection_and_delivers_again(celery, begin, reason_of_loss):
    setup = (
        "celery.conf.task_acks_late = True\n"
        "celery.conf.worker_cancel_long_running_tasks_on_connection_loss = True\n"
    )
    begin(celery, setup=setup)
    client = celery.redis.client
    client.client_kill_filter(_type="normal", skipme=True)
    assert reason_of_loss(celery) == CANCELLED
    wait_until(lambda: "dropped: run 1 of long" in celery.worker_log())
    assert reason_of_loss(celery) == CANCELLED


# An older solo pool lets its job finish.
@pytest.mark.parametrize("pool", ["prefork", "solo"] if VERSION >= (5, 5) else ["prefork"])
def test_celerys_cold_shutdown(celery, begin, reason_of_loss, pool):
    begin(celery, f"--pool={pool}").send_signal(signal.SIGQUIT)
    assert reason_of_loss(celery) == CANCELLED


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("SIGTERM", CANCELLED),
        ("SIGKILL", KILLED),
        # This is how a soft time limit arrives.
        ("SIGUSR1", "its worker on worker-1 cancelled it (SoftTimeLimitExceeded)"),
    ],
    ids=["term", "kill", "time limit"],
)
def test_a_revoke_that_terminates(celery, begin, reason_of_loss, name, reason):
    begin(celery)
    revoke(celery, name)
    assert reason_of_loss(celery) == reason


def test_a_job_cancelled_while_its_supervisor_starts_is_left_to_a_tick(celery):
    celery.define("""
        if "supervise" in sys.argv:
            mark("pid", os.getpid())
            while not os.fstat(1).st_size:
                time.sleep(0.02)
        schedule.job(mark, "ran").name("long").hourly().on_failure(lambda: mark("hook"))
    """)
    celery.tick()
    celery.worker()
    celery.lingering()
    revoke(celery, "SIGTERM")
    wait_until(lambda: celery.run("long").waits_for == "tick")
    assert celery.ledger()[1:] == []


def test_rqs_stop_job(rq, begin, reason_of_loss):
    begin(rq)
    send_stop_job_command(rq.redis.client, rq.run("long").job_id)
    assert reason_of_loss(rq) == KILLED


def test_rqs_cold_shutdown(rq, begin, reason_of_loss):
    worker = begin(rq)
    # RQ takes two signals within a second for one.
    wait_until(lambda: worker.terminate() or "cold shut" in rq.worker_log().lower())
    assert reason_of_loss(rq) in (KILLED, DIED)


def test_a_signal_to_the_supervisor_itself(rq, begin, reason_of_loss):
    rq.env["SCHEDULE_SHUTDOWN_GRACE"] = "10ms"
    begin(rq)
    ProcessId.local(rq.run("long").supervisor).send(signal.SIGTERM)
    assert reason_of_loss(rq) == "its supervisor on the worker worker-1 was shut down"
