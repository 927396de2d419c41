import re
import site
import subprocess
import sys
import venv
import zipfile

import pytest
import requests

from tests.support.gunicorn import NO_CONTROL_SOCKET
from tests.support.project import CHECKOUT
from tests.support.waiting import free_port, is_listening, wait_until

SHOP = """
from flask import Flask
from scheduler_core import Operator, Scheduler

app = Flask(__name__)
app.add_url_rule("/", "home", lambda: "the shop")
schedule = Scheduler(app)
schedule.authorize(lambda: Operator("ada"))
schedule.call(print, "counted").name("stocktake").every_minute()
"""


@pytest.fixture
def python(tmp_path):
    """Has the wheel, built by way of the sdist, and this venv's libraries but not the checkout."""
    pytest.importorskip("hatchling")
    build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path / "dist"]
    subprocess.run([*build, CHECKOUT], check=True, cwd=tmp_path)
    venv.create(tmp_path / "venv", symlinks=True)
    (packages,) = tmp_path.glob("venv/lib/*/site-packages")
    with zipfile.ZipFile(next(tmp_path.glob("dist/*.whl"))) as wheel:
        wheel.extractall(packages)
    # Python does not follow the .pth files there, one of which is the editable install.
    (packages / "libraries.pth").write_text("\n".join(site.getsitepackages()))
    return tmp_path / "venv/bin/python"


def test_the_wheel_ticks_and_serves_inside_another_app(project, python):
    del project.env["PYTHONPATH"]
    (project.folder / "app.py").write_text(SHOP)
    where = project.start(python, "-c", "import scheduler_core as s; print(s.__file__)")
    assert where.communicate()[0].startswith(str(python.parents[1]))
    tick = project.start(python, "-m", "flask", "schedule", "run")
    assert "stocktake  succeeded" in tick.communicate(timeout=60)[0]

    port = free_port()
    address = f"127.0.0.1:{port}"
    project.start(python, "-m", "gunicorn", "app:app", "--bind", address, *NO_CONTROL_SOCKET)
    wait_until(lambda: is_listening(port))
    assert requests.get(f"http://{address}/", timeout=60).text == "the shop"
    page = requests.get(f"http://{address}/schedule/", timeout=60).text
    assert "stocktake" in page
    assets = re.findall(r'"(/schedule/assets/[^"]+)"', page)
    assert any(".css" in path for path in assets) and any("htmx" in path for path in assets)
    for path in assets:
        assert requests.get(f"http://{address}{path}", timeout=60).status_code == 200
