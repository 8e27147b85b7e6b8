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
    return lambda more=None, spider=Buyer, **arguments: day(shop, more, spider, **arguments)
