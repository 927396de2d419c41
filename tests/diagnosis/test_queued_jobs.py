from tests.queues.conftest import redis_server, rq
from tests.support.ticking import ticks
from tests.support.waiting import wait_until
from tests.web.api.conftest import serve

__all__ = ["redis_server", "rq", "serve"]

NO_WORKER = "no worker is listening on queue exports"


def test_a_job_that_no_worker_takes(rq):
    rq.define("""
        schedule.job(mark).name("export").every_minute().on_queue("exports").without_overlapping()
    """)
    ticks(rq, "03:00")
    (queued,) = rq.json("why", "export")
    assert (queued["cause"], NO_WORKER in queued["sentence"]) == ("in_queue", True)
    ticks(rq, "03:01")
    (missed,) = rq.json("why", "export", "--at", "2027-03-01 03:00")
    assert missed["sentence"].endswith("its next slot came while it waited for a worker.")
    (finding,) = rq.json("doctor", code=1)
    assert (finding["code"], NO_WORKER in finding["message"]) == ("queue_unserved", True)


def test_a_failed_job_alerts_from_its_worker_and_is_retried_through_the_api(rq, serve, webhook):
    rq.env["SCHEDULE_NOTIFY"] = webhook.url()
    rq.define('schedule.job(lambda: os.stat("go")).name("export").hourly()')
    ticks(rq, "03:00")
    rq.drain()
    assert webhook.titles() == ["export failed"]
    api = serve(rq.project)
    (failed,) = api.get("/queues")["failed"]
    rq.release()
    api.post(f"/runs/{failed['id']}/retry", 202)
    wait_until(lambda: [job for job in api.get("/queues")["queues"] if job["length"]])
    rq.drain()
    assert webhook.titles() == ["export failed", "export recovered"]
