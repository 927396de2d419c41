"""A burst of jobs starts the app once for each worker process, and no job gets stale code."""

import signal

import psutil
import pytest
from rq.command import send_stop_job_command

from scheduler_core.system.processes import ProcessId
from tests.support.project import BIN
from tests.support.waiting import is_alive, wait_until

BURST = """
state = []

def work(name):
    state.append(name)
    print("output of", name)
    mark(name, len(state), {version!r})
    if name == {lingers!r}:
        linger()
    assert name != "b"

for name in "abcd":
    schedule.job(work, name).name(name).hourly()
"""
HELPER = """
import subprocess
if "supervise" in sys.argv:
    subprocess.Popen(["sleep", "600"])
"""


def define(project, *, lingers=None, version="old", at_import=""):
    project.define(at_import + BURST.format(lingers=lingers, version=version))


def supervisors(project):
    """For each job, the number of its supervisor, in the order in which they appeared."""
    found = [project.ended(name).supervisor for name in "abcd"]
    return [list(dict.fromkeys(found)).index(each) for each in found]


def start_worker(project):
    # Celery would not keep to the order of the messages that it has fetched ahead.
    options = ["--prefetch-multiplier=1"] if project.default_queue == "celery" else []
    return project.worker(*options)


def test_jobs_share_a_supervisor_and_nothing_else(each_queue):
    project = each_queue
    define(project)
    project.tick()
    worker = start_worker(project)
    assert supervisors(project) == [0, 0, 0, 0]
    assert project.statuses() == ["succeeded", "failed", "succeeded", "succeeded"]
    assert project.ledger() == [f"{name} 1 old" for name in "abcd"]
    assert project.log("c") == "output of c\n"
    wait_until(lambda: "run 2 of b failed" in project.worker_log())
    assert "output of a" not in project.worker_log()
    pid = ProcessId.local(project.run("d").supervisor).pid
    wait_until(lambda: not psutil.pid_exists(pid))
    assert worker.poll() is None


def test_a_job_that_is_asked_for_later_gets_the_definitions_of_that_time(each_queue):
    project = each_queue
    project.define("""
        schedule.job(linger).name("first").hourly()
        # Nobody takes this one, so the supervisor expects more work.
        schedule.job(mark).name("elsewhere").hourly().on_queue("other")
        for customer in sorted(HERE.glob("*.customer")):
            schedule.job(mark, customer.stem).name(customer.stem).on_demand()
    """)
    project.tick()
    project.worker(f"--queue{'s' * (project.default_queue == 'celery')}={project.default_queue}")
    project.lingering()
    (project.folder / "new.customer").touch()
    asking = project.spawn("test", "new")
    wait_until(lambda: [run for run in project.runs("new") if run.waits_for == "worker"])
    project.release()
    assert (asking.wait(60), project.ledger()[1:]) == (0, ["new"])


def test_a_backlog_gets_new_code_with_the_next_minute(rq):
    define(rq, lingers="b")
    rq.tick()
    rq.worker()
    rq.lingering()
    define(rq, version="new")
    rq.set_time("03:01")
    rq.release()
    assert supervisors(rq) == [0, 0, 1, 1]
    assert rq.ledger()[-2:] == ["c 1 new", "d 1 new"]


def test_after_a_restart_the_waiting_jobs_get_the_new_code(rq):
    define(rq, lingers="a")
    rq.tick()
    worker = rq.worker()
    rq.lingering()
    define(rq, version="new")
    rq.cli("queue", "restart")
    wait_until(lambda: "warm shut" in rq.worker_log().lower())
    rq.release()
    assert worker.wait(60) == 0
    wait_until(lambda: not ProcessId.local(rq.run("a").supervisor).is_alive())
    rq.drain()
    assert rq.ledger()[-3:] == ["b 1 new", "c 1 new", "d 1 new"]


@pytest.mark.parametrize("victim", ["work horse", "supervisor"])
def test_a_kill_in_the_middle_of_a_burst_costs_no_other_job(rq, victim):
    define(rq, lingers="c")
    rq.tick()
    rq.worker()
    pid = rq.lingering()
    if victim == "supervisor":
        ProcessId.local(rq.run("c").supervisor).send(signal.SIGKILL)
    else:
        send_stop_job_command(rq.redis.client, rq.run("c").job_id)
    assert rq.ended("d").succeeded
    assert [line for line in rq.ledger() if line[0] == "c"] == ["c 1 old"]
    if victim == "supervisor":
        assert is_alive(pid)
        assert "the supervisor of run 3 ended with no result" in rq.worker_log()
    else:
        assert rq.ended("c").status == "lost"


def test_forks_that_were_made_ahead_and_killed_cost_no_job(rq):
    define(rq, lingers="b")
    rq.tick()
    rq.worker()
    working = psutil.Process(rq.lingering())
    siblings = working.parent().children()
    spares = [each for each in siblings if each != working and each.name() == working.name()]
    assert spares
    for each in spares:
        each.kill()
    wait_until(lambda: not any(is_alive(each.pid) for each in spares))
    rq.release()
    assert rq.ended("c").succeeded and rq.ended("d").succeeded


def test_forks_that_no_job_came_for_are_reaped(rq):
    define(rq, lingers="b")
    rq.tick()
    rq.worker()
    family = psutil.Process(rq.lingering()).parent().children()
    rq.set_time("03:01")
    rq.release()
    rq.ended("c")
    wait_until(lambda: not ProcessId.local(rq.run("b").supervisor).is_alive())
    assert len(family) > 2 and not any(each.is_running() for each in family)


def test_under_gevent_a_worker_waits_for_no_supervisor_to_time_out(rq):
    define(rq, at_import="import gevent.monkey; gevent.monkey.patch_all()")
    rq.tick()
    rq.drain()
    assert supervisors(rq) == [0, 0, 0, 0]
    assert "KeyError" not in rq.worker_log()


def test_a_process_that_the_import_starts_keeps_no_worker_waiting(each_queue):
    project = each_queue
    define(project, lingers="b", at_import=HELPER)
    project.tick()
    start_worker(project)
    project.lingering()
    project.set_time("03:01")
    project.release()
    assert supervisors(project) == [0, 0, 1, 1]


def test_nor_does_it_if_the_import_then_fails(each_queue):
    project = each_queue
    define(project, at_import=HELPER + "    sys.exit('half a deploy')")
    project.tick()
    start_worker(project)
    assert project.ended("b").reason.endswith("half a deploy")


def test_a_plain_rq_worker_leaves_no_supervisor_behind(rq):
    define(rq)
    rq.tick()
    rq.start_worker(BIN / "rq", "worker", f"--url={rq.redis.url}")
    wait_until(lambda: rq.worker_log().count("Job OK") == 3)
    assert supervisors(rq) == [0, 1, 2, 3]
    assert not any(psutil.pid_exists(ProcessId.local(run.supervisor).pid) for run in rq.runs())
