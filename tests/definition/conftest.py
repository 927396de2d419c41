import pytest

from scheduler_core.definition.schedule import Schedule


@pytest.fixture
def schedule():
    return Schedule()


@pytest.fixture
def compiled(schedule):
    """Compiles `schedule` for an app that has every command but `missing`."""

    def check_command(words):
        return "the app has no such command" if words[0] == "missing" else None

    return lambda timezone="UTC": schedule.compile(timezone=timezone, check_command=check_command)


@pytest.fixture
def task_of():
    """Compiles one task from its chain's source, inside groups given outermost first."""

    def build(chain, *groups):
        schedule = Schedule()
        for group in groups:
            eval(f"schedule.group().{group}", {"schedule": schedule}).__enter__()
        eval(f"schedule.exec('true').{chain}", {"schedule": schedule})
        [task] = schedule.compile(timezone="UTC", check_command=lambda words: None)
        return task

    return build
