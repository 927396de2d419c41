"""`schedule serve`: the dashboard and the ticks under one command."""

import re
import signal
import socket
from itertools import count

import psutil
import pytest
import requests

from tests.support.dashboard import LET_IN, PASSWORD
from tests.support.namespaces import as_process_1, assert_reaps_an_orphan
from tests.support.project import BIN, PRELUDE
from tests.support.waiting import is_alive, is_listening, wait_until

FACTORY = """
    def create_app():
        made = Flask(__name__, instance_path=str(HERE / "instance"))
        own = Scheduler(made, clock=schedule.clock)
        own.call(mark, "ran").name("from the factory").every_minute()
        return made
"""


def read_until(server, pattern):
    for line in server.stdout:
        if found := re.search(pattern, line):
            return found[0]
    raise AssertionError(server.stderr.read())


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGINT])
def test_it_serves_and_ticks_a_factory_app_and_ends_cleanly(project, ending):
    project.define(FACTORY)
    command = [BIN / "flask", "--app", "app:create_app()", "schedule", "serve", "--port", "0"]
    # A test run in a shell's background would hand an ignored SIGINT down.
    server = project.start(*command, preexec_fn=lambda: signal.signal(ending, signal.SIG_DFL))
    link = read_until(server, r"http://127.0.0.1:\d+/schedule/setup\S+")
    address, token = link.split("?token=")
    with requests.Session() as browser:
        csrf = re.search(r'csrf_token" value="(\w+)', browser.get(link).text)[1]
        form = {"token": token, "username": "ops", "password": PASSWORD, "csrf_token": csrf}
        assert "from the factory" in browser.post(address, form).text
    wait_until(lambda: "succeeded" in project.statuses())

    family = psutil.Process(server.pid).children(recursive=True)
    assert len(family) >= 2
    server.send_signal(ending)
    stdout, stderr = server.communicate(timeout=60)
    assert (server.returncode, stderr) == (0, "")
    assert token not in stdout
    assert not [process for process in family if is_alive(process.pid)]


@pytest.mark.parametrize(("victim", "named"), [("work", "scheduler"), ("--listener", "web server")])
def test_when_one_part_dies_the_other_is_ended(project, victim, named):
    server = project.spawn("serve", "--port", "0")
    address = read_until(server, r"http://\S+")
    assert requests.get(address).status_code == 403
    children = psutil.Process(server.pid).children
    parts = {
        word: wait_until(lambda word=word: [c for c in children() if word in c.cmdline()])[0]
        for word in ("work", "--listener")
    }
    parts[victim].kill()
    assert server.wait(timeout=60) == 1
    assert [is_alive(part.pid) for part in parts.values()] == [False, False]
    assert f"The {named} ended with signal 9" in server.communicate(timeout=60)[1]
    assert not is_listening(int(re.search(r":(\d+)", address)[1]))


@pytest.mark.parametrize("by_symlink", [False, True])
def test_after_a_deploy_the_page_has_the_new_code_and_a_broken_one_changes_nothing(
    project, by_symlink
):
    current, numbers = project.folder / "current", count(1)
    source = PRELUDE.replace("Path(__file__).parent", f"Path('{project.folder}')") + LET_IN
    source += "import wording\nschedule.call(print).name('a').daily().description(wording.TEXT)"

    def deploy(text):
        release = project.folder / "releases" / str(next(numbers) if by_symlink else 1)
        release.mkdir(parents=True, exist_ok=True)
        (release / "wording.py").write_text(text)
        if not (release / "app.py").exists():
            (release / "app.py").write_text(source)
        (project.folder / "next").symlink_to(release)
        (project.folder / "next").replace(current)

    deploy("TEXT = 'the first wording'")
    server = project.spawn("serve", "--port", "0", cwd=current, env={"PWD": str(current)})
    address = read_until(server, r"http://\S+")
    assert "the first wording" in requests.get(address).text
    deploy("TEXT = (")
    assert any("goes on with the old code" in line for line in server.stderr)
    assert "the first wording" in requests.get(address).text
    deploy("TEXT = 'the next wording'")
    wait_until(lambda: "the next wording" in requests.get(address).text)
    children = psutil.Process(server.pid).children
    wait_until(lambda: len(children()) == 2)
    server.terminate()
    assert server.wait(timeout=60) == 0


def test_a_busy_port_is_named_in_one_line(project):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = project.cli("serve", "--port", str(port), code=1)
    assert (
        result.stderr == f"Error: Port {port} on 127.0.0.1 is in use. Choose another with --port.\n"
    )


def test_serve_as_process_1_leaves_no_zombie(project):
    project.define("""
        schedule.exec("setsid sleep 600 >/dev/null 2>&1 &").name("orphan").every_minute()
    """)
    container = project.start(*as_process_1(), BIN / "flask", "schedule", "serve", "--port", "0")
    assert_reaps_an_orphan(container).terminate()
    assert container.wait(60) == 0
