"""One of the two crawls, run in a process of its own. It may therefore patch what it likes."""

import json
import sys
from collections.abc import AsyncIterator, Iterator
from os import PathLike
from pathlib import Path
from typing import Any

from scrapy import Request, Spider, cmdline
from scrapy.settings import BaseSettings
from scrapy.utils import project
from scrapy.utils.misc import arg_to_iter, load_object

from ...addon import Addon
from .isolation import ABOVE_THE_COMMAND_LINE, Isolation, own_log
from .records import JOB, PLUGIN, Job
from .redis_guard import guard_redis, refuse_start_from_redis

_LAST = 1_000_000


def command(job: Job) -> list[str]:
    program = f"import sys, {__name__} as trial; trial.main(sys.argv[1])"
    return [sys.executable, "-c", program, json.dumps(job)]


def main(description: str) -> None:
    job = Job(*json.loads(description))
    _move_data_folder(job.path("data"))
    guard_redis(job)
    settings = project.get_project_settings()
    settings.setdict(own_log(job), ABOVE_THE_COMMAND_LINE)
    loader = load_object(settings["SPIDER_LOADER_CLASS"]).from_settings(settings.frozencopy())
    spider_class = loader.load(job.spider)
    if job.start:
        _begin_at(job.start, spider_class)
    elif _is_a_redis_spider(spider_class):
        refuse_start_from_redis(job)
    _add_settings(spider_class, job)
    cmdline.execute(["scrapy", "crawl", job.spider, *job.options], settings)


def _move_data_folder(folder: Path) -> None:
    def data_path(path: str | PathLike[str], createdir: bool = False) -> str:
        # An absolute path is moved too, since it names stored state just as well.
        parts = [part for part in Path(path).parts if part not in (Path(path).anchor, "..")]
        moved = folder.joinpath(*parts)
        (moved if createdir else moved.parent).mkdir(parents=True, exist_ok=True)
        return str(moved)

    folder.mkdir()
    project.data_path = data_path
    project.project_data_dir = lambda project="default": str(folder)


def _add_settings(spider_class: Any, job: Job) -> None:
    update_settings = spider_class.update_settings

    # Here, so that the spider's own settings cannot undo any of it.
    def update(cls: type[Spider], settings: BaseSettings) -> None:
        update_settings(settings)
        addons = {addon: order for addon, order in settings["ADDONS"].items() if order is not None}
        if not any(issubclass(load_object(addon), Addon) for addon in addons):
            addons[Addon] = 600
        changes: dict[str, Any] = {JOB: job, "LINKNORM_ENABLED": job.side == PLUGIN}
        changes |= dict.fromkeys(["LINKNORM_LINK_LOG", "LINKNORM_ADVICE", "LINKNORM_LEARN"])
        changes |= dict.fromkeys(["LINKNORM_HISTORY", "LINKNORM_RECRAWL_AFTER"])
        changes["ADDONS"] = addons | {Isolation: _LAST}
        settings.setdict(changes, ABOVE_THE_COMMAND_LINE)

    spider_class.update_settings = classmethod(update)


def _is_a_redis_spider(spider_class: type) -> bool:
    return any(base.__name__ == "RedisMixin" for base in spider_class.__mro__)


class _NoRedis:
    """Stands in for the client of a RedisSpider, and answers every command with None."""

    def __getattr__(self, name: str) -> Any:
        return lambda *args, **kwargs: None


def _begin_at(urls: list[str], spider_class: Any) -> None:
    is_a_redis_spider = _is_a_redis_spider(spider_class)

    def start_requests(spider: Any) -> Iterator[Request]:
        for url in urls:
            if is_a_redis_spider:
                yield from arg_to_iter(spider.make_request_from_data(url.encode()))
            else:
                yield Request(url, dont_filter=True)

    async def start(spider: Any) -> AsyncIterator[Request]:
        for request in start_requests(spider):
            yield request

    spider_class.start, spider_class.start_requests = start, start_requests
    if is_a_redis_spider:
        # With a client in place, scrapy-redis makes none and does not wait for more URLs.
        spider_class.server, spider_class.redis_encoding = _NoRedis(), "utf-8"
