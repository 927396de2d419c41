"""Each feature through the CLI, the pages and the API, at the usual size and at ten times it.

The usual size is 100 tasks with 20,000 runs, and beside them: a chain of 10 tasks, a fan of 20,
20 failing tasks, 20 waiting jobs, 1,000 one-off runs, 5 parameters, and a log of 0.4 MB.
"""

from benchmarks.feature_site import DAY, HOUR, FeatureSite
from benchmarks.installation import Visitor
from benchmarks.processes import NOON, require
from benchmarks.stopwatch import Stopwatch
from scheduler_core.store.tables import backfill_slots, one_offs, runs
from tests.queues.brokers import RedisServer
from tests.support.waiting import wait_until

SCALES = (1, 10)
PASSWORD = "correct horse battery"


def ticks(site, watch):
    watch.tick("A tick that runs a chain of 10", 3, 10 * site.scale)
    watch.tick("A tick that runs a fan of 20", 1, 20 * site.scale)
    watch.tick("A tick in which 20 tasks fail", 1, 0)
    watch.tick("A tick that sends 20 jobs", 1, 0)
    require(site.count(runs, runs.c.waits_for == "worker") == 20 * site.scale, "jobs were sent")
    watch.tick("A tick while they wait", 1, 0)


def overviews(site, watch):
    watch.post("/login", {"username": "ops", "password": PASSWORD}, "session")
    watch.visitor.read_csrf_token()
    watch.read("list", "failing 19")
    watch.read("list --json", "failing 19")
    watch.read("doctor", "no worker is listening", codes=(1,))
    for path in ("/", "/?show=failing", "/timeline", "/metrics", "/api/tasks"):
        watch.get(path, "failing 19")
    watch.get("/?show=queued", "job 19")
    watch.get("/runs?status=live", "job ")
    watch.get("/runs?status=problems", "failing ")
    watch.get("/api/status", "ticking")
    for path in ("/health", "/api/doctor"):
        watch.get(path, "no worker is listening")
    watch.read("why 'failing 1'", "failed")
    watch.read("why 'job 1'", "no worker is listening")
    watch.get("/api/why?name=job+1", "no worker is listening")
    watch.get("/task?name=job+1", "no worker is listening")


def dependencies(site, watch):
    last = f"link {10 * site.scale - 1}"
    watch.read(f"why '{last}'", "succeeded", "`why` of the chain's last task")
    watch.get(f"/task?name={last}", "link ", "The page of the chain's last task")
    watch.get("/task?name=hub", "spoke 1", "The page of the fan's hub")
    title = "`test hub --slot`, which offers the fan's slots"
    watch.command("test hub --slot 2027-02-28", "", title)
    watch.get("/task?name=hub", "more-offers", "The hub's page with those offers")


def backfills(site, watch):
    first, last = (f"{at:%Y-%m-%dT%H:%M}" for at in (NOON - site.hours * HOUR, NOON - HOUR))
    line, slots = f"backfill hourly --from {first} --to {last} --all", f"{site.hours:,} slots"
    fields = {"name": "hourly", "from": first, "to": last, "all": True}
    watch.read(f"{line} --dry-run", slots, "`backfill --dry-run` of 720 slots")
    path = f"/task/backfill?name=hourly&from={first}&to={last}&all=true"
    watch.get(path, slots, "`GET /task/backfill`")
    watch.command(line, f"has queued {slots}", "`backfill`")
    watch.command("pause", "paused")
    watch.read("backfills", "a switch to end")
    watch.get("/backfills/1", "a switch to end")
    watch.get("/api/backfills/1", "a switch to end")
    watch.command("resume", "resumed")
    watch.command("cancel --backfill 1", f"{slots} will not run")
    watch.post("/task/backfill", fields | {"all": "true"}, "/backfills/2")
    watch.post("/backfills/2/cancel", {}, "", "`POST /backfills/ID/cancel`")
    watch.post("/api/task/backfill", fields, "queued")
    watch.post("/api/backfills/3/cancel", {}, "cancelled", "`POST /api/backfills/ID/cancel`")
    cancelled = site.count(backfill_slots, backfill_slots.c.status == "cancelled")
    require(cancelled == 3 * site.hours, f"{cancelled} slots were cancelled")

    site.flask("schedule", *line.split())
    days = "--from", f"{NOON - site.days * DAY:%F}", "--to", f"{NOON - DAY:%F}"
    site.flask("schedule", "backfill", "hub", *days)
    site.finish_backfills()
    watch.get("/backfills/4", "after hourly", "The page of that backfill when it has ended")
    watch.get("/backfills/5", "more-offers", "The same for 30 slots of the fan's hub")
    watch.read("backfills 5", "spoke 19 depends on it", "`backfills ID` for that")
    watch.get("/api/backfills", "succeeded")


def one_off_runs(site, watch):
    watch.command("run-later export --at 'in 3d' --param value1=7 --key new", "runs export")
    watch.read("waiting", "value1")
    watch.command("cancel new", "is cancelled")
    watch.get("/task/later?name=export", "param.value4")
    watch.post("/task/later", {"name": "export", "at": "in 3d", "param.value1": 7}, "/requests")
    later = {"name": "export", "at": "in 3d", "params": {"value1": 7}, "key": "new"}
    watch.post("/api/task/run-later", later, "value1")
    for path in ("/requests", "/api/waiting", "/task?name=export"):
        watch.get(path, "value1")
    watch.post("/api/waiting/cancel", {"key": "new"}, "true")
    watch.post("/requests/1/cancel", {}, "", "`POST /requests/ID/cancel`")
    require(site.count(one_offs) == 1000 * site.scale, "two of three requests were cancelled")
    watch.command("test export --param value1=7", "'value1': 7")
    watch.get("/task/run?name=export", "param.value4")


def timetables(site, watch):
    watch.command("reschedule hub '30 4 * * *'", "move too")
    watch.command("reschedule hub --reset", "is back on")
    watch.post("/task/reschedule", {"name": "link 0", "previewed": "every 90m"}, "link")
    watch.post("/api/task/reschedule", {"name": "link 0", "reset": True}, "12:10")
    require(not any(task["override"] for task in site.json("list")), "overrides were reset")


def logs(site, watch):
    site.flask("schedule", "test", "loud")
    run_id = site.json("history", "loud")[0]["id"]
    watch.read("logs loud --search 69999", "69999")
    watch.get(f"/runs/{run_id}?q=69999", "<mark", "`GET /runs/ID?q=69999`")
    watch.get(f"/api/runs/{run_id}/search?q=69999", "true", "`GET /api/runs/ID/search?q=69999`")


def stopping(site, watch):
    def count(status):
        return site.count(runs, runs.c.requested_by.like("%bench%"), runs.c.status == status)

    def start():
        # With a slot of its own, it is not taken for a double click.
        slot = f"2027-02-0{count('stopped') + 1}T00:00"
        watch.post("/api/task/run", {"name": "sleeper", "slot": slot}, "sleeper")
        wait_until(lambda: count("running"))
        return watch.visitor.response.json()["id"]

    start()
    watch.command("stop sleeper", "stopped by", "`stop` of a live run, until it has ended")
    for path in ("/runs/{}/stop", "/api/runs/{}/stop"):
        watch.post(path.format(start()), {}, "", f"`POST {path.format('ID')}`")
        wait_until(lambda: not count("running"))
    require(count("stopped") == 3, "three runs were stopped")
    watch.command("stop 'job 0'", "stopped by", "`stop` of a waiting job")


def queues(site, watch):
    def have_been_sent(count):
        return site.count(runs, runs.c.trigger == "manual", runs.c.waits_for == "worker") == count

    jobs = 20 * site.scale
    site.add_failed_jobs(10 * jobs, task_count=jobs, days_ago=30)
    watch.read("queue failed", "job 19", "`queue failed` with 200 jobs")
    for path in ("/queues", "/api/queues"):
        watch.get(path, "queue-4")
    watch.command("queue prune-failed", f"Pruned {10 * jobs:,} failed jobs")

    first, second, third, *rest = site.add_failed_jobs(2 * jobs, task_count=jobs, days_ago=1)
    watch.command(f"queue retry {first}", "is retried", "`queue retry ID`")
    for sent, (path, run_id) in enumerate((("/runs", second), ("/api/runs", third)), 2):
        watch.post(f"{path}/{run_id}/retry", {}, "", f"`POST {path}/ID/retry`")
        wait_until(lambda sent=sent: have_been_sent(sent))
    title = "`queue retry --all`, with 2 failures of each of 20 tasks"
    watch.command("queue retry --all", f"Run {rest[-1]} of", title)
    require(have_been_sent(2 * jobs), "every job was sent again")
    wait_until(lambda: not site.failures_in_redis)

    with site.worker() as worker:
        watch.command("queue restart", "1 worker will exit")
        require(worker.wait(30) == 0, "the worker ended")


def crontabs(site, watch):
    for jobs in (20, 1000):
        path = site.write_crontab(jobs * site.scale)
        printed = watch.read(f"crontab import {path}", "", f"`crontab import` of {jobs:,} jobs")
        require(printed.count(".name(") == jobs * site.scale, "every job was converted")


def measure(site):
    watch = Stopwatch(site)
    ticks(site, watch)
    site.let_time_pass()
    site.add_account("ops", PASSWORD)
    token = site.flask("schedule", "token", "add", "bench", "--role", "admin")[1].split()[0]
    with site.dashboard() as address:
        watch.visitor = Visitor(address, token)
        parts = overviews, dependencies, backfills, one_off_runs, timetables, logs, stopping, queues
        for part in parts:
            part(site, watch)
    crontabs(site, watch)
    return watch.costs


def report(folder, seed, server=None):
    redis = RedisServer(folder)
    try:
        usual, large = (
            measure(FeatureSite(folder, server, redis, scale=scale, seed=seed)) for scale in SCALES
        )
    finally:
        redis.stop()
    print("| At the usual size | ms | Ten times, ms | Ratio | SQL statements | Ten times |")
    print("| --- | --: | --: | --: | --: | --: |")
    for title, (few, few_statements) in usual.items():
        many, many_statements = large[title]
        times = f"{few:,.0f} | {many:,.0f} | {many / few:.1f}"
        print(f"| {title} | {times} | {few_statements:,.0f} | {many_statements:,.0f} |")
