import pytest

from ..support.daily import Buyer, Shop
from ..support.news import DAY, Reader


@pytest.fixture
def history(tmp_path):
    return tmp_path / "history.db"


@pytest.fixture
def day(crawl, history):
    def run(pages, more=None, spider=Reader, **arguments):
        settings = {"LINKNORM_HISTORY": history, "LINKNORM_RECRAWL_AFTER": DAY} | (more or {})
        return crawl(spider, pages, settings, **arguments)

    return run


@pytest.fixture
def shop():
    return Shop()


@pytest.fixture
def run(day, shop):
    def run(more=None, spider=Buyer, site=shop, **arguments):
        return day(site, more, spider, **arguments)

    return run


@pytest.fixture
def cache(tmp_path):
    return {
        "HTTPCACHE_ENABLED": True,
        "HTTPCACHE_POLICY": "scrapy_linknorm.HistoryPolicy",
        "HTTPCACHE_DIR": str(tmp_path / "cache"),
    }
