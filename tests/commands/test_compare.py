"""``scrapy linknorm compare``, run as a user would, on projects written here."""

import json
import os
import pty
import subprocess
import sys
from importlib.metadata import version
from textwrap import dedent

import pytest

from ..support.cases import ROOT, needs_start_up_errors
from ..support.changing import in_turn
from ..support.commands import EXAMPLE, scrapy
from ..support.crawling import flags
from ..support.ports import free_port
from ..support.server import HANG_UP, Reply, links, redirect
from ..support.settings import IN_STEP
from ..support.warm_python import warm_python

HEAD = """\
import datetime, pathlib, random, time, uuid
import scrapy
from scrapy import Request

class Base(scrapy.Spider):
    start_urls = [URL + "/"]

    def parse(self, response):
        yield {"title": response.css("h1::text").get()}
        yield from response.follow_all(css="a")
"""
PLAIN_SPIDER = "class Own(Base): name = 'own'"


class Project:
    def __init__(self, folder, server):
        self.folder, self.server = folder, server
        (folder / "scrapy.cfg").write_text("[settings]\ndefault = bot.settings\n")
        (folder / "bot").mkdir()
        self.write("__init__", "")
        self.serve({"/": [links("/a", "/b")]})

    def write(self, module, code):
        (self.folder / f"bot/{module}.py").write_text(dedent(code))

    def serve(self, answers):
        site = in_turn(answers)
        self.server.serve(lambda url: site(url.removeprefix(self.server.url)))

    def set_up(self, spider=PLAIN_SPIDER, **settings):
        quiet = ("TELNETCONSOLE_ENABLED", "REMOTE_CONTROL_ENABLED", "HTTPPROXY_ENABLED")
        settings = dict.fromkeys(quiet, False) | {"SPIDER_MODULES": ["bot.spiders"]} | settings
        self.write("settings", "\n".join(f"{name} = {v!r}" for name, v in settings.items()))
        self.write("spiders", f"URL = {self.server.url!r}\n{HEAD}\n{dedent(spider)}")

    def compare(self, *options, status=0):
        done = scrapy("linknorm", "compare", "own", *options, cwd=self.folder)
        assert done.returncode == status, done.stdout + done.stderr
        done.stdout = done.stdout.replace(self.server.url, "")
        done.verdict = done.stdout.partition("\nVerdict: ")[2]
        assert done.verdict.count("\n") <= 2
        return done

    def files(self):
        paths = (path for path in self.folder.rglob("*") if "__pycache__" not in path.parts)
        return {path: path.is_file() and path.read_bytes() for path in paths}

    @property
    def paths(self):
        return sorted(url.removeprefix(self.server.url) for url in self.server.asked)


@pytest.fixture
def project(tmp_path, server):
    (tmp_path / "project").mkdir()
    return Project(tmp_path / "project", server)


def row(done, title):
    line = next(line for line in done.stdout.splitlines() if line.startswith(title))
    return [int(word) for word in line.split()[-2:]]


@pytest.mark.slow
def test_demo_prints_what_the_readme_shows():
    port = free_port()
    command = ["linknorm", "compare", "shop", "-s", f"SHOP_PORT={port}"]
    done = scrapy(*command, cwd=EXAMPLE, python=sys.executable)
    table, *_, verdict = done.stdout.split("\n\n")
    readme = (ROOT / "README.md").read_text()
    assert done.returncode == 0 and verdict in readme
    # With an older w3lib, plain Scrapy fetches more spellings of each page.
    is_old = tuple(map(int, version("w3lib").split(".")[:2])) < (2, 6)
    for line in table.splitlines()[:2] if is_old else table.splitlines():
        assert line in readme
    assert f"'/img/boots-0.jpg' -> 'http://127.0.0.1:{port}/img/boots-0.jpg'" in done.stdout
    assert done.stderr.count("URLs parsed") == 2


STORING = """
import pathlib
from scrapy import signals
from scrapy.statscollectors import MemoryStatsCollector
from scrapy.utils.project import data_path

class Store:
    def process_item(self, item, spider=None):
        pathlib.Path("stored").touch()
        return item

class Mailer:
    def __init__(self):
        pathlib.Path("mailed").touch()

class Stats(MemoryStatsCollector):
    def __init__(self, crawler):
        pathlib.Path("counted").touch()

class OnlyNew:
    def process_response(self, request, response, spider=None):
        for folder in ("delta", pathlib.Path("elsewhere").resolve()):
            name = request.url.split("/")[-1] + ".seen"
            mark = pathlib.Path(data_path(str(folder), createdir=True), name)
            assert not mark.exists()
            mark.touch()
        return response

class Writing:
    def __init__(self):
        pathlib.Path("written").touch()

class Addon:
    def update_settings(self, settings):
        settings["EXTENSIONS"][Mailer] = 0
"""


def test_nothing_of_the_projects_is_read_or_written(project):
    project.write("parts", STORING)
    project.set_up(
        """
        class Own(Base):
            name = "own"
            custom_settings = {"JOBDIR": "job", "FEEDS": {"feed.json": {}}}
        """,
        ADDONS={"bot.parts.Addon": 5000},
        ITEM_PIPELINES={"bot.parts.Store": 1, "no_such.Pipeline": 2},
        DOWNLOADER_MIDDLEWARES={"bot.parts.OnlyNew": 1, "bot.parts.Writing": 2},
        STATS_CLASS="bot.parts.Stats",
        STATSMAILER_RCPTS=["a@example.com"],
        HTTPCACHE_ENABLED=True,
        LOG_FILE="crawl.log",
        LOG_FILE_APPEND=False,
        LINKNORM_LINK_LOG="links.jsonl",
        LINKNORM_HISTORY="history.db",
    )
    (project.folder / "crawl.log").write_text("yesterday")
    (project.folder / ".scrapy/delta").mkdir(parents=True)
    (project.folder / ".scrapy/delta/a.seen").touch()
    files = project.files()
    done = project.compare("--skip", "Writing")
    assert project.files() == files and project.paths == ["/", "/a", "/b"]
    assert row(done, "items") == [3, 3]
    off, on = done.stderr.partition("Crawling")[0].split("Left on")
    for name in ("Store", "Mailer", "Stats", "Writing", "STATSMAILER_RCPTS", "FEEDS", "JOBDIR"):
        assert name in off
    assert "middleware bot.parts.OnlyNew" in on


@pytest.mark.slow
def test_kept_components_run_and_unknown_names_are_refused(project):
    project.write("parts", STORING)
    project.set_up(ITEM_PIPELINES={"bot.parts.Store": 1}, EXTENSIONS={"bot.parts.Mailer": 0})
    done = project.compare("--keep", "Stor", status=2)
    assert "no component 'Stor'; the project's are: Store, Mailer" in done.stderr
    assert not project.paths
    project.compare("--keep", "Store", "--keep", "bot.parts.Mailer")
    assert {"stored", "mailed"} <= {path.name for path in project.files()}


def commands_sent(store):
    return store.client.info("stats")["total_commands_processed"]


@pytest.mark.slow
def test_redis_spider_and_a_scheduler_of_any_name_leave_redis_alone(project, store):
    project.write(
        "parts",
        """
        import scrapy_redis.scheduler
        from scrapy_redis.dupefilter import RFPDupeFilter
        class Fair(scrapy_redis.scheduler.Scheduler): pass
        class Seen(RFPDupeFilter): pass
        """,
    )
    project.set_up(
        """
        from scrapy_redis.spiders import RedisSpider
        class Own(RedisSpider, Base):
            name = "own"
            def closed(self, reason):
                self.server.lpush("own:done", reason)
        """,
        SCHEDULER="bot.parts.Fair",
        DUPEFILTER_CLASS="bot.parts.Seen",
        REDIS_URL=store.settings["REDIS_URL"],
    )
    store.client.lpush("own:start_urls", project.server.url)
    before = commands_sent(store)
    assert "--start URL" in project.compare(status=2).stderr
    done = project.compare("--start", f"{project.server.url}/")
    assert row(done, "items") == [3, 3] and "scheduler bot.parts.Fair" in done.stderr
    assert commands_sent(store) == before + 1


@pytest.mark.slow
def test_flags_save_nothing_under_a_dupefilter_that_cannot_apply_them(project):
    project.write("seen", "from scrapy.dupefilters import RFPDupeFilter as R\nclass Seen(R): 0")
    project.set_up(
        "class Own(Base): name = 'own'",
        DUPEFILTER_CLASS="bot.seen.Seen",
        LINKNORM_DOMAINS={"*": {"strip_trailing_slash": True}},
    )
    project.server.serve(lambda url: links("/a", "/a/"))
    assert row(project.compare(), "fetches") == [3, 3]


@pytest.mark.slow
def test_own_scheduler_and_dupefilter_are_off_unless_kept(project, store):
    project.write("db", f"import redis\nclient = redis.Redis('127.0.0.1', {store.port})")
    project.write(
        "seen",
        """
        from scrapy.dupefilters import BaseDupeFilter
        from . import db
        class Seen(BaseDupeFilter):
            def request_seen(self, request):
                return not db.client.sadd("seen", request.url)
        """,
    )
    project.write(
        "named", "from scrapy.core import scheduler\nclass NoRedis(scheduler.Scheduler): 0"
    )
    project.set_up(
        """
        from .db import client
        class Own(Base):
            name = "own"
            start_urls = property(lambda self: [client.lpop("start")])
        """,
        SCHEDULER="bot.named.NoRedis",
        DUPEFILTER_CLASS="bot.seen.Seen",
    )
    before = commands_sent(store)
    project.compare(status=2)
    off, on = project.compare(
        "--start", f"{project.server.url}/", "--keep", "NoRedis"
    ).stderr.split("Left on")
    assert "Seen" in off and "NoRedis" in on and commands_sent(store) == before + 1


@pytest.mark.slow
def test_second_crawl_gets_the_answers_of_the_first_in_their_order(project):
    project.serve(
        {
            "/account": ["<h1>Log in</h1>", "<h1>Ann</h1>"],
            "/status": [HANG_UP, HANG_UP, Reply(status=503), "<h1>Wait</h1>", "<h1>Done</h1>"],
        }
    )
    project.set_up(
        """
        class Own(Base):
            name = "own"
            start_urls = [URL + "/account"]
            def parse(self, response):
                title = response.css("h1::text").get()
                yield {"title": title, "at": datetime.datetime.now(), "clock": time.time()}
                yield {"object": object(), "id": uuid.uuid4()}
                if title == "Log in":
                    body = f"user=ann&n={random.randrange(10**6)}"
                    yield Request(URL + "/login", method="POST", body=body)
                elif response.url.endswith("/login"):
                    yield Request(URL + "/account", dont_filter=True)
                    yield Request(f"{URL}/news")
                elif title in ("Ann", "Wait"):
                    yield Request(URL + "/status", dont_filter=True)
    """,
        RETRY_TIMES=5,
    )
    done = project.compare()
    asked = [path.partition("?")[0] for path in project.paths]
    assert asked == ["/account", "/account", "/login", "/news", *["/status"] * 5]
    assert row(done, "items") == [12, 12] and "Item fields changed: 0" in done.stdout
    assert done.verdict == "safe to turn on. No page or item is lost.\n"


def test_wrong_flag_loses_a_page(project):
    project.serve({"/": [links("/a", "/a/", "/b", "/b/")], "/a/": ["<h1>Other</h1>"]})
    project.set_up(LINKNORM_DOMAINS={"*": {"strip_trailing_slash": True}})
    done = project.compare(status=1)
    assert "Pages lost: 1\n  '/a/'" in done.stdout and "Items lost: 1 (1 more" in done.stdout
    assert done.verdict.startswith("do not turn it on") and "A flag may merge" in done.verdict
    assert len(project.paths) == 5


def test_fewer_items_exit_1(project):
    project.set_up("""
        class Own(Base):
            name = "own"
            def parse(self, response):
                for link in ("/1", ""):
                    item = {"name": repr(link), "url": link, "at": time.time()}
                    yield response.follow(f"{link}/a", self.finish, cb_kwargs={"item": item})
            def finish(self, response, item):
                item["url"].strip()
                yield item
    """)
    done = project.compare(status=1)
    assert row(done, "items") == [2, 1] and "Items lost: 1" in done.stdout


IMAGES = """
class Own(Base):
    name = "own"
    def parse(self, response):
        yield {"image_url": URL[5:] + "/1.png", "site_url": "", "links": ["#", "https://a.example"]}
"""
PIPELINES = """
from scrapy import Request
from scrapy.pipelines.files import FilesPipeline

class Images(FilesPipeline):
    def get_media_requests(self, item, info):
        yield Request("http:" + item["image_url"])

class Tidy:
    def process_item(self, item, spider=None):
        item["site_url"] = item["site_url"].strip()
        return item
"""


@pytest.fixture
def with_pipelines(project):
    project.write("pipelines", PIPELINES)
    pipelines = {"bot.pipelines.Images": 1, "bot.pipelines.Tidy": 2}
    project.set_up(IMAGES, ITEM_PIPELINES=pipelines, FILES_STORE="files", RETRY_ENABLED=False)
    return project


@pytest.mark.slow
def test_pipelines_that_did_not_run_are_named_as_risks(with_pipelines):
    done = with_pipelines.compare()
    image, listed, site = done.stdout.partition("changed: 3\n")[2].split("\n  '")
    risk = "a risk, as this pipeline code did not run: bot/pipelines.py"
    assert (
        "made absolute" in image
        and "adds a prefix: bot/pipelines.py:7:" in image
        and "named: bot/spiders.py" in image
    )
    assert 'LINKNORM_ITEM_FIELDS_EXCLUDE = ["image_url"]' in image
    assert "removed from a list" in listed and risk not in listed
    assert "made None" in site and f"{risk}:11:" in site and "KEEP_JUNK = True" in site
    assert done.verdict.startswith("check your code") and '["image_url"]' in done.verdict
    verdict = with_pipelines.compare("-s", "LINKNORM_ITEM_FIELDS_EXCLUDE=image_url").verdict
    assert verdict.startswith("check your pipelines") and "--keep Tidy (they then" in verdict


@pytest.mark.parametrize(
    ("pipeline", "harm", "setting"),
    [
        ("Tidy", "loses 1 item and your code fails", "LINKNORM_ITEM_KEEP_JUNK=True"),
        ("Images", "loses 1 file", 'LINKNORM_ITEM_FIELDS_EXCLUDE=["image_url"]'),
    ],
)
@pytest.mark.slow
def test_kept_pipeline_that_fails_only_with_the_plugin(with_pipelines, pipeline, harm, setting):
    files = with_pipelines.files()
    verdict = with_pipelines.compare("--keep", pipeline, status=1).verdict
    assert harm in verdict and f"Set {setting.replace('=', ' = ')}," in verdict
    with_pipelines.compare("--keep", pipeline, "-s", setting)
    assert with_pipelines.files() == files


@pytest.mark.slow
def test_prefix_on_a_stored_link_is_harm_and_a_pipeline_that_always_fails_is_not(project):
    project.write(
        "pipelines",
        """
        class Prefix:
            def process_item(self, item, spider=None):
                return item | {"photo": "http:" + item["image_url"]}
        class Broken:
            def process_item(self, item, spider=None):
                raise OSError("no database")
        """,
    )
    project.set_up(IMAGES, ITEM_PIPELINES={"bot.pipelines.Prefix": 1, "bot.pipelines.Broken": 2})
    verdict = project.compare("--keep", "Prefix", status=1).verdict
    assert "adds a prefix" in verdict and '["image_url"]' in verdict
    done = project.compare("--keep", "Broken")
    assert done.verdict.startswith("undecided") and "no database" in done.stdout


@pytest.mark.slow
def test_kept_pipeline_that_catches_its_error_or_derives_a_value(project):
    project.write(
        "pipelines",
        """
        import logging
        class Careful:
            def process_item(self, item, spider=None):
                if item["site_url"] is None:
                    logging.error("insert failed")
                return item
        class Deriving:
            def process_item(self, item, spider=None):
                return item | {"start": item["image_url"][:2]}
        """,
    )
    project.set_up(IMAGES, ITEM_PIPELINES={"bot.pipelines.Careful": 1, "bot.pipelines.Deriving": 2})
    assert "pipelines: insert failed" in project.compare("--keep", "Careful", status=1).stdout
    done = project.compare("--keep", "Deriving")
    assert "'//' -> 'ht'" in done.stdout and done.verdict.startswith("check your code")


@pytest.mark.slow
def test_callback_that_fails_only_with_the_plugin(project):
    project.set_up("""
        class Own(Base):
            name = "own"
            def parse(self, response):
                yield response.follow("/a", self.store, cb_kwargs={"item": {"url": ""}})
            def store(self, response, item):
                item["url"].strip()
    """)
    assert "LINKNORM_ITEM_KEEP_JUNK = True" in project.compare(status=1).verdict


@pytest.mark.slow
def test_dupefilter_with_a_file_of_its_own_is_off(project):
    spider = """
        class Lasting(scrapy.dupefilters.RFPDupeFilter):
            def __init__(self, *args, **kwargs):
                super().__init__(".", **kwargs)
        class Own(Base):
            name = "own"
            custom_settings = {"DUPEFILTER_CLASS": Lasting}
    """
    project.set_up(spider)
    files = project.files()
    assert row(project.compare(), "items") == [3, 3] and project.files() == files


@pytest.mark.slow
def test_spider_with_a_redis_client_of_its_own_changes_nothing(project, store):
    project.set_up(f"""
        import redis
        client = redis.Redis("127.0.0.1", {store.port})
        class Own(Base):
            name = "own"
            def __init__(self):
                self.start_urls = [client.lpop("start")]
                client.pipeline().sadd("begun", client.get("token")).execute()
    """)
    store.client.lpush("start", project.server.url)
    store.client.set("token", "a")
    assert "--start URL" in project.compare(status=2).stderr
    assert "did not send" not in project.compare("--start", f"{project.server.url}/").verdict
    assert sorted(store.client.keys()) == ["start", "token"]


@pytest.mark.slow
def test_crawls_that_are_cut_short_decide_nothing(project):
    project.serve({"/": [links("/a", "/a/", *(f"/{n}" for n in range(30)))], "/a/": ["Other"]})
    spider = """
        class Own(Base):
            name = "own"
            def parse(self, response):
                yield from super().parse(response)
                if self.settings.getbool("LINKNORM_ENABLED"):
                    raise scrapy.exceptions.CloseSpider("enough")
    """
    project.set_up(spider, CONCURRENT_REQUESTS=1)
    assert project.compare(status=1).verdict.startswith("undecided")


@needs_start_up_errors
def test_crawl_that_cannot_run_exits_2(project):
    project.set_up()
    assert "No module named 'no'" in project.compare("-s", "SCHEDULER=no.Such", status=2).stderr
    project.set_up("class Own(Base): name = 'own'; start_urls = ['no url']")
    assert "Missing scheme" in project.compare(status=2).stderr


@pytest.mark.slow
def test_progress_is_one_line_on_a_terminal(project):
    project.set_up()
    screen, terminal = pty.openpty()
    command = [warm_python(), "-m", "scrapy.cmdline", "linknorm", "compare", "own"]
    subprocess.run(command, cwd=project.folder, stdout=subprocess.PIPE, stderr=terminal, check=True)
    os.close(terminal)
    shown = os.read(screen, 1 << 16).decode()
    os.close(screen)
    progress = shown[shown.index("\rCrawling") :]
    assert progress.count("\n") == 1 and progress.count("\rCrawling") >= 2


@pytest.mark.slow
def test_spider_arguments_and_flags_on_the_command_line(project):
    project.serve({"/x": [links("/a", "/a/")]})
    project.set_up("""
        class Own(Base):
            name = "own"
            start_urls = property(lambda self: [URL + self.path])
    """)
    flags = json.dumps({"*": {"strip_trailing_slash": True}})
    done = project.compare("-a", "path=/x", "-s", f"LINKNORM_DOMAINS={flags}")
    assert row(done, "fetches") == [3, 2]


@pytest.mark.slow
def test_rule_that_gets_the_start_page_by_an_anchor(project):
    project.serve({"/": [links("#top", "/a")]})
    project.set_up("""
        from scrapy.spiders import CrawlSpider, Rule
        class Own(CrawlSpider):
            name = "own"
            start_urls = [URL + "/"]
            rules = [Rule(callback=lambda response: {"path": response.url})]
    """)
    assert row(project.compare(), "items") == [2, 2]


JOINING = """
class Own(Base):
    name = "own"
    def parse(self, response):
        yield {"page": response.urljoin("a//b"), "link": "http://shop.example/?b=1&a=2"}
        item = {"image_urls": ["1.jpg", "#"], "url": "1"}
        yield Request(URL + "/a", self.finish, cb_kwargs={"item": item})
    def finish(self, response, item):
        photos = [urljoin("https://cdn.example/", url) for url in item.pop("image_urls")]
        yield item | {"photos": photos[:1], "token": f"https://a.example/?{uuid.uuid4()}"}
from urllib.parse import urljoin
"""
SOUND = JOINING.replace("a//b", "a").replace("1.jpg", "https://cdn.example/1.jpg")


@pytest.mark.parametrize(
    ("spider", "settings", "remedy", "mended"),
    [
        (
            JOINING.replace("a//b", "a"),
            {},
            'Set LINKNORM_ITEM_FIELDS_EXCLUDE = ["image_urls"],',
            {"LINKNORM_ITEM_FIELDS_EXCLUDE": ["image_urls"]},
        ),
        (
            SOUND,
            {"LINKNORM_ITEM_CANONICAL": True},
            'Set LINKNORM_ITEM_FIELDS_EXCLUDE = ["link"],',
            {"LINKNORM_ITEM_CANONICAL": True, "LINKNORM_ITEM_FIELDS_EXCLUDE": ["link"]},
        ),
        (SOUND, flags("shop.example", force_https=True), "Take the flag force_https out", {}),
    ],
    ids=["own base", "canonical", "force_https"],
)
@pytest.mark.slow
def test_absolute_url_that_differs_is_a_loss(project, spider, settings, remedy, mended):
    project.set_up(spider, **settings)
    verdict = project.compare(status=1).verdict
    assert "items lose 1 absolute URL" in verdict and remedy in verdict
    project.set_up(spider, **mended)
    project.compare()


@pytest.mark.slow
def test_url_that_is_joined_otherwise_is_a_loss_until_its_page_opts_out(project):
    spider = SOUND.replace('urljoin("a")', 'urljoin("a//b")')
    project.set_up(spider)
    done = project.compare(status=1)
    assert "'page': '/a/b' -> '/a//b'" in done.stdout and '"linknorm": False' in done.verdict
    opted_out = "Request(URL, meta={'linknorm': False})"
    start = f"    async def start(self): yield {opted_out}\n"
    start += f"    def start_requests(self): yield {opted_out}\n"
    project.set_up(spider.replace("    def parse", f"{start}    def parse"))
    project.compare()


@pytest.mark.slow
def test_second_crawl_has_the_plugins_redirects(project):
    project.serve(
        {"/": [links("/a//b/")], "/a//b/": [redirect("c")], "/a/b/c": [Reply(status=404)]}
    )
    project.set_up()
    assert "Pages gained: 1\n  '/a//b/c'" in project.compare().stdout


@pytest.mark.slow
def test_page_that_the_second_crawl_meets_deeper_keeps_its_links(project):
    spider = """
    class Own(Base):
        name = "own"

        def parse(self, response):
            # Stands for another order, in which "/b" is first met on "/a".
            if self.settings.getbool("LINKNORM_ENABLED") and response.url == URL + "/":
                return [response.follow("/a")]
            return super().parse(response) if response.url != URL + "/" else [
                response.follow("/a"), response.follow("/b")
            ]
    """
    project.serve({"/a": [links("/b")], "/b": [links("/c")]})
    project.set_up(spider, DEPTH_LIMIT=2)
    assert row(project.compare(), "URLs parsed") == [4, 4]


@pytest.mark.parametrize("has_hidden_item", [False, True])
@pytest.mark.slow
def test_pruning_is_judged_by_items(project, has_hidden_item):
    spider = """
    class Own(Base):
        name = "own"

        def parse(self, response):
            if title := response.css("h1::text").get():
                yield {"title": title, "url": response.url}
            yield from response.follow_all(css="a")
    """
    views = [f"/?sort={n % 10}&way={(n + n // 10) % 10}" for n in range(100)]
    pages = {view: [f"<h1>A</h1>{n}"] for n, view in enumerate(views)}
    pages[views[60]] = [links("/hidden") * has_hidden_item]
    project.serve(
        pages | {"/": [links("/a", *views)], "/a": ["<h1>A</h1>"], "/hidden": ["<h1>B</h1>"]}
    )
    project.set_up(
        spider,
        SCHEDULER_MEMORY_QUEUE="scrapy.squeues.FifoMemoryQueue",
        CONCURRENT_REQUESTS=1,
        **IN_STEP,
    )
    done = project.compare("-s", "LINKNORM_PRUNE=True", status=int(has_hidden_item))
    assert "Pages left out under pruning" in done.stdout
    assert ("never_prune" if has_hidden_item else "No item is lost") in done.verdict


@pytest.mark.slow
def test_url_that_a_pipeline_spoils_in_every_item_is_not_taken_for_chance(project):
    project.write(
        "pipelines",
        """
        import zlib
        class Thumbs:
            def process_item(self, item, spider=None):
                name = zlib.crc32(item["image_url"].encode())
                return item | {"thumb": f"https://cdn.example/{name}.jpg"}
        """,
    )
    project.set_up(IMAGES, ITEM_PIPELINES={"bot.pipelines.Thumbs": 1})
    assert '"image_url"' in project.compare("--keep", "Thumbs", status=1).verdict


@pytest.mark.slow
def test_page_that_an_empty_link_under_a_base_leads_to(project):
    project.serve({"/": ['<base href="/b/">' + links("")]})
    project.set_up()
    assert "dont_filter=True" in project.compare(status=1).verdict
