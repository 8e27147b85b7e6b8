import gc
import inspect
import json
import os

import pytest
import scrapy
from hypothesis import HealthCheck, settings
from scrapy.core.engine import ExecutionEngine
from twisted.internet.task import LoopingCall

from scrapy_linknorm.redis import lease, outage, worker

from .support.crawling import Crawls, Follower
from .support.manual import Reader
from .support.redis_server import RedisServer
from .support.server import Server

# Scrapy's cookie middleware would otherwise ask the web for a list.
os.environ["TLDEXTRACT_PUBLIC_SUFFIX_LIST_URLS"] = ""

# Each runs in an environment of its own, which names it.
collect_ignore = ["companions.py", "with_splash.py", "without_reactor.py"]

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


def pytest_collection_finish():
    """The collector need not go through all modules and tests again and again."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server")) as server:
        yield server
        server.shutdown()


@pytest.fixture
def crawl(server, caplog):
    return Crawls(server, caplog)


@pytest.fixture
def advise(crawl, tmp_path):
    def run(site, settings=None, spider=Follower, **arguments):
        path = tmp_path / "advice.json"
        result = crawl(spider, site, {"LINKNORM_ADVICE": path} | (settings or {}), **arguments)
        result.advice = json.loads(path.read_text())
        result.domains = result.advice["domains"]
        result.rows = {row["param"] or row["flag"]: row for row in result.advice["evidence"]}
        return result

    return run


@pytest.fixture
def store(tmp_path):
    server = RedisServer(tmp_path)
    yield server
    server.stop()


@pytest.fixture
def reader(tmp_path):
    reader = Reader(tmp_path)
    yield reader
    reader.close()


@pytest.fixture(autouse=scrapy.version_info < (2, 19))
def no_pauses(monkeypatch):
    """An older Scrapy waits a tenth of a second for each response, and downloads race ahead."""
    from twisted.internet import reactor

    monkeypatch.setattr("scrapy.utils.defer._DEFER_DELAY", 0, raising=False)
    later = reactor.callLater
    monkeypatch.setattr(
        reactor, "callLater", lambda wait, *a, **k: later(0.001 if wait == 0.1 else wait, *a, **k)
    )


@pytest.fixture(autouse=True)
def no_pauses_for_redis(monkeypatch):
    monkeypatch.setattr(outage, "_SECONDS_BETWEEN_TRIES", 0.05)
    monkeypatch.setattr(lease, "SECONDS_BETWEEN_RENEWALS", 0.1)
    monkeypatch.setattr(worker, "_SECONDS_BETWEEN_LOOKS", 0.005)


@pytest.fixture
def short_leases(monkeypatch):
    monkeypatch.setattr(lease, "SECONDS_OF_A_LEASE", 1)
    monkeypatch.setattr(lease, "SECONDS_OF_GRACE", 0.3)


@pytest.fixture(autouse=True)
def tunnel_without_tls(monkeypatch):
    """TLS is a third of a crawl's time. Crawls in processes of their own still use it."""
    monkeypatch.setattr("twisted.internet.tcp.Connection.startTLS", lambda *arguments: None)


@pytest.fixture
def quick_heartbeat(monkeypatch):
    """An engine that waits looks for work five times a second, and not every five seconds."""
    start = LoopingCall.start
    monkeypatch.setattr(ExecutionEngine, "_SLOT_HEARTBEAT_INTERVAL", 0.2, raising=False)
    # Before 2.13, the interval has no name.
    monkeypatch.setattr(
        LoopingCall,
        "start",
        lambda self, wait, now=True: start(self, 0.2 if wait == 5 else wait, now),
    )


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    """Keep tests out of the reactor's greenlet, where they could not wait for a crawl."""
    if "crawl" not in pyfuncitem.fixturenames:
        return None
    names = inspect.signature(pyfuncitem.obj).parameters
    pyfuncitem.obj(**{name: pyfuncitem.funcargs[name] for name in names})
    return True
