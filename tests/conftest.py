import inspect

import pytest
from hypothesis import HealthCheck, settings

from .support.crawling import Crawls
from .support.redis_server import RedisServer
from .support.server import Server

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=300,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile(
    "thorough", settings.get_profile("seeded"), derandomize=False, max_examples=20_000
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server")) as server:
        yield server
        server.shutdown()


@pytest.fixture
def crawl(server, caplog):
    return Crawls(server, caplog)


@pytest.fixture
def store(tmp_path):
    server = RedisServer(tmp_path)
    yield server
    server.stop()


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    """Keep tests out of the reactor's greenlet, where they could not wait for a crawl."""
    if "crawl" not in pyfuncitem.fixturenames:
        return None
    names = inspect.signature(pyfuncitem.obj).parameters
    pyfuncitem.obj(**{name: pyfuncitem.funcargs[name] for name in names})
    return True
