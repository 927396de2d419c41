import pytest

from tests.queues.conftest import celery, each_queue, redis_server, rq

__all__ = ["celery", "each_queue", "redis_server", "rq"]


@pytest.fixture
def app_of():
    """A project's app in this process, and its Scheduler."""
    apps = []

    def load(project):
        apps.append(project.load_app())
        return apps[-1].extensions["scheduler"].scheduler

    yield load
    for app in apps:
        app.extensions["scheduler"].engine().store.close()
