import pytest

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
