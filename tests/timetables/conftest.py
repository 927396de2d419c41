import pytest


@pytest.fixture
def rows():
    """A task's history, as the time of each row's first slot and what came of it."""

    def of(project, name):
        found = (run for run in project.runs(name) if run.slot)
        return [(f"{run.slot:%H:%M}", run.cause or run.status, run.slot_count) for run in found]

    return of
