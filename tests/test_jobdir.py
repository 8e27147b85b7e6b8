import pytest

from scrapy_linknorm.dedupe.aliasfile import AliasFile

from .support.crawling import EX, PLAIN, Follower, flags
from .support.server import links
from .support.spellings import ALL_PAGES, FLAGS, Shuffler, reached, spelled_site

PAUSE = {"CLOSESPIDER_PAGECOUNT": 6, "CONCURRENT_REQUESTS": 2}
FORMAT_1 = """\
scrapy-linknorm aliases 1 1277d787182aacac
295872306680fe2427f31444361e3fc012bcbe4a 1:3319d95c,6:79d3d2d4
"""


@pytest.fixture
def job(tmp_path):
    return {"JOBDIR": str(tmp_path)}


@pytest.fixture
def aliases(crawl, job, tmp_path):
    """The file of a finished job that has fetched one page."""
    crawl(Follower, {}, FLAGS | job, start_urls=[f"{EX}/a/?gclid=1"])
    return tmp_path / "linknorm.aliases"


def resume(crawl, settings):
    return crawl(Follower, {f"{EX}/": links("/a")}, settings)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("begun_with", [FLAGS, PLAIN], ids=["plugin", "plain"])
def test_paused_crawl_resumes(crawl, job, seed, begun_with):
    site = spelled_site(seed)
    first = crawl(Shuffler, site, begun_with | job | PAUSE)
    second = crawl(Shuffler, site, FLAGS | job)
    assert reached(first) != ALL_PAGES == reached(first, second)
    assert set(first.asked).isdisjoint(second.asked)


def test_format_1_is_written(aliases):
    assert aliases.read_text() == FORMAT_1


def test_format_1_is_read(crawl, job, aliases):
    aliases.write_text(FORMAT_1)
    result = resume(crawl, FLAGS | job)
    assert result.paths == ["/"]
    assert result.group("merged") == {"strip_trailing_slash": 1, "strip_tracking_params": 1}


def test_changed_flags_discard_the_aliases(crawl, job, aliases):
    result = resume(crawl, flags(strip_trailing_slash=True) | job)
    assert result.paths == ["/", "/a"]
    assert "The flags changed" in result.logged("WARNING")[0]


@pytest.mark.parametrize("length", [0, 10, -20])
def test_damaged_file_costs_only_fetches(crawl, job, aliases, length):
    aliases.write_text(FORMAT_1[:length])
    result = resume(crawl, FLAGS | job)
    assert result.paths == ["/", "/a"]
    assert "damaged" in result.logged("WARNING")[0]


def test_deleting_scrapys_fingerprints_starts_afresh(crawl, job, aliases):
    aliases.with_name("requests.seen").unlink()
    assert resume(crawl, FLAGS | job).paths == ["/", "/a"]


def test_interrupted_write_leaves_the_old_file(aliases):
    class Interrupted(dict):
        def items(self):
            yield from ((bytes(20), "") for _ in range(10_000))
            assert aliases.read_text() == FORMAT_1
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        AliasFile(aliases.parent, "other").save(Interrupted(a=1))
    assert aliases.read_text() == FORMAT_1
