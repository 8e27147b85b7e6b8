"""One of the two crawls of ``scrapy linknorm compare``, run in a process of its own."""

import json
import sys
from hashlib import sha1
from pathlib import Path
from typing import Any, Self

from itemadapter import ItemAdapter, is_item
from scrapy import Request, Spider, cmdline, signals
from scrapy.crawler import Crawler
from scrapy.http import HtmlResponse, Response
from scrapy.http.request import NO_CALLBACK
from scrapy.settings import BaseSettings, default_settings
from scrapy.utils.misc import load_object
from scrapy.utils.project import get_project_settings

from ..addon import Addon
from ..settings import Config
from ..urls.keys import exact_key, key_of

PLAIN, PLUGIN = "plain", "plugin"
_FOLDER, _SIDE = "_LINKNORM_TRIAL_FOLDER", "_LINKNORM_TRIAL_SIDE"
_ABOVE_THE_COMMAND_LINE = 100
_LAST = 1_000_000


def command(folder: Path, side: str, spider: str, options: list[str]) -> list[str]:
    program = f"import sys, {__name__} as trial; trial.main(*sys.argv[1:])"
    return [sys.executable, "-c", program, str(folder), side, spider, *options]


class WithoutSideEffects:
    """An add-on that runs after all others, to take back what they would store."""

    def update_settings(self, settings: BaseSettings) -> None:
        folder = Path(settings[_FOLDER])
        changes: dict[str, Any] = {
            "ITEM_PIPELINES": {},
            "FEEDS": {},
            "FEED_URI": None,
            "JOBDIR": None,
            "LOG_ENABLED": True,
            "LOG_FILE": str(folder / f"{settings[_SIDE]}.log"),
            "LOG_LEVEL": "ERROR",
            "LOG_STDOUT": False,
            "HTTPCACHE_ENABLED": True,
            "HTTPCACHE_DIR": str(folder / "cache"),
        }
        cache = ("POLICY", "STORAGE", "EXPIRATION_SECS", "IGNORE_MISSING", "IGNORE_HTTP_CODES")
        restored = [f"HTTPCACHE_{name}" for name in cache]
        changes |= {name: getattr(default_settings, name) for name in restored}
        settings.setdict(changes, _ABOVE_THE_COMMAND_LINE)
        settings["EXTENSIONS"][Recorder] = 0


class Recorder:
    """Writes a JSON line for each page and item, and one with the stats."""

    def __init__(self, crawler: Crawler) -> None:
        settings = crawler.settings
        self._crawler = crawler
        self._domains = Config.read(settings, crawler.spider or crawler.spidercls).domains
        self._file = Path(settings[_FOLDER], settings[_SIDE]).open("w", 1)  # noqa: SIM115
        crawler.signals.connect(self._response, signals.response_received)
        crawler.signals.connect(self._item, signals.item_scraped)
        crawler.signals.connect(self._close, signals.spider_closed)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def _response(self, response: Response, request: Request) -> None:
        if 200 <= response.status < 300 and request.callback is not NO_CALLBACK:
            self._write(
                url=response.url,
                page=self._name(response, exact_key),
                merged=self._name(response, key_of),
                content=_content(response),
            )

    def _item(self, item: object, response: object) -> None:
        page = self._name(response, exact_key) if isinstance(response, Response) else ""
        self._write(item=_plain(item), page=page)

    def _close(self, reason: str) -> None:
        assert self._crawler.stats
        stats = self._crawler.stats.get_stats()
        self._write(reason=reason, stats={k: v for k, v in stats.items() if type(v) is int})
        self._file.close()

    def _name(self, response: Response, key: Any) -> str:
        name: str = key(response.url, self._domains.for_url(response.url))
        request = response.request
        if request is None or (request.method == "GET" and not request.body):
            return name
        return f"{name} ({request.method} {sha1(request.body).hexdigest()[:8]})"

    def _write(self, **record: object) -> None:
        self._file.write(json.dumps(record) + "\n")


def _content(response: Response) -> str:
    """A digest of what a visitor sees, which leaves out the tokens in scripts and forms."""
    body = response.body
    if isinstance(response, HtmlResponse) and response.selector.type == "html":
        seen = "//text()[not(parent::script or parent::style)] | //img/@src"
        body = "".join(response.selector.root.xpath(seen)).encode(errors="replace") or body
    return sha1(body).hexdigest()


def _plain(value: Any, depth: int = 0) -> Any:
    if depth > 20:
        return "..."
    if is_item(value) and not isinstance(value, type):
        return {str(name): _plain(v, depth + 1) for name, v in ItemAdapter(value).items()}
    if isinstance(value, list | tuple | set | frozenset):
        entries = [_plain(entry, depth + 1) for entry in value]
        return entries if isinstance(value, list | tuple) else sorted(entries, key=repr)
    return value if isinstance(value, str | int | float | None) else str(value)


def main(folder: str, side: str, name: str, *options: str) -> None:
    settings = get_project_settings()
    loader = load_object(settings["SPIDER_LOADER_CLASS"]).from_settings(settings.frozencopy())
    spider_class: Any = loader.load(name)
    update_settings = spider_class.update_settings

    # Here, so that the spider's own settings cannot undo any of it.
    def update(cls: type[Spider], settings: BaseSettings) -> None:
        update_settings(settings)
        changes: dict[str, Any] = {_FOLDER: folder, _SIDE: side, "LINKNORM_ENABLED": side == PLUGIN}
        changes |= dict.fromkeys(["LINKNORM_LINK_LOG", "LINKNORM_ADVICE", "LINKNORM_LEARN"])
        if "redis" in str(settings["SCHEDULER"]).lower():
            changes["SCHEDULER"] = default_settings.SCHEDULER
        if "redis" in str(settings["DUPEFILTER_CLASS"]).lower():
            changes["DUPEFILTER_CLASS"] = default_settings.DUPEFILTER_CLASS
        addons = {addon: order for addon, order in settings["ADDONS"].items() if order is not None}
        if not any(issubclass(load_object(addon), Addon) for addon in addons):
            addons[Addon] = 600
        changes["ADDONS"] = addons | {WithoutSideEffects: _LAST}
        settings.setdict(changes, _ABOVE_THE_COMMAND_LINE)

    spider_class.update_settings = classmethod(update)
    cmdline.execute(["scrapy", "crawl", name, "-s", "LOG_LEVEL=ERROR", *options], settings)
