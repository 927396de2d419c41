import pytest

from tests.support.cron import Cron


@pytest.fixture(autouse=True)
def cron(tmp_path, monkeypatch):
    """A stand-in for `crontab`, first on the PATH of this process and of every project."""
    made = Cron(tmp_path / "cron")
    monkeypatch.setenv("PATH", str(made.folder), prepend=":")
    return made


@pytest.fixture
def engine_of(monkeypatch):
    """The engine of a project as it is defined now, in this process, as a web worker has it."""
    made = []

    def load(project):
        monkeypatch.chdir(project.folder)
        made.append(project.load_app().extensions["scheduler"].engine())
        return made[-1]

    yield load
    for engine in made:
        engine.store.close()
