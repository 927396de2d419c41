import pytest

from tests.queues.brokers import CeleryProject, RedisServer, RQProject
from tests.support.databases import find_program


@pytest.fixture
def redis_server(tmp_path):
    if not find_program("redis-server"):
        pytest.skip("redis-server is not installed")
    server = RedisServer(tmp_path)
    yield server
    server.stop()


@pytest.fixture
def rq(redis_server, project):
    return RQProject(project, redis_server)


@pytest.fixture
def celery(redis_server, project):
    return CeleryProject(project, redis_server)


@pytest.fixture(params=["rq", "celery"])
def each_queue(request):
    return request.getfixturevalue(request.param)
