"""Keeping a trial crawl away from all that the project has stored."""

import os
import sys
from collections.abc import Iterator
from typing import Any, NoReturn, Self

from scrapy.crawler import Crawler
from scrapy.settings import BaseSettings, default_settings
from scrapy.utils.misc import load_object

from ...core.dedupe.filtering import Deduplicating
from .recorder import Recorder
from .records import JOB, PLUGIN, Component, Job, Plan

ABOVE_THE_COMMAND_LINE = 100
_NEXT_TO_THE_DOWNLOADER = 1_000_000
_PROVIDED = ("scrapy.", "scrapy_linknorm.", "queuelib.")
_COMPONENTS = {
    "ITEM_PIPELINES": "pipeline",
    "EXTENSIONS": "extension",
    "DOWNLOADER_MIDDLEWARES": "middleware",
    "SPIDER_MIDDLEWARES": "middleware",
}
_SCHEDULING = {
    "SCHEDULER": "scheduler",
    "SCHEDULER_PRIORITY_QUEUE": "queue",
    "SCHEDULER_MEMORY_QUEUE": "queue",
    "DUPEFILTER_CLASS": "dupefilter",
}
#: Each setting that makes Scrapy itself store or send something, and its value for "off".
_SCRAPYS_OWN: dict[str, object] = {
    "FEEDS": {},
    "FEED_URI": None,
    "JOBDIR": None,
    "HTTPCACHE_ENABLED": False,
    "STATSMAILER_RCPTS": [],
    "MEMUSAGE_NOTIFY_MAIL": [],
}


def own_log(job: Job) -> dict[str, Any]:
    return {
        "LOG_ENABLED": True,
        "LOG_FILE": str(job.path("log")),
        "LOG_FILE_APPEND": True,
        "LOG_LEVEL": "ERROR",
        "LOG_STDOUT": False,
    }


def refuse(job: Job, reason: str) -> NoReturn:
    job.write("refusal", reason)
    # Scrapy would catch an exception, and go on to build and close components.
    os._exit(2)


class Isolation:
    """An add-on that runs after all others, to take back what they would store."""

    def __init__(self, spider_class: type, job: Job) -> None:
        self._spider_class = spider_class
        self._job = job
        self._unused_names = {*job.keep, *job.skip}

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler.spidercls, crawler.settings[JOB])

    def update_settings(self, settings: BaseSettings) -> None:
        components = [
            *self._switch_components(settings),
            *self._switch_scheduling(settings),
            *self._switch_settings(settings),
        ]
        if self._unused_names:
            names = ", ".join(c.name for c in components if c.kind != "setting") or "none"
            message = f"there is no component {min(self._unused_names)!r}; the project's are: "
            refuse(self._job, message + names)
        components += _always_on(settings)
        settings["DOWNLOADER_MIDDLEWARES"][Recorder] = _NEXT_TO_THE_DOWNLOADER
        bases = [path for path in map(_path, self._spider_class.__mro__[:-1]) if _is_own(path)]
        self._job.write("plan", Plan(components, bases))
        # Until the command has shown the plan.
        sys.stdin.read()

    def _is_on(self, path: str, by_default: bool) -> bool:
        names = {path, path.rpartition(".")[2]}
        self._unused_names -= names
        is_kept = by_default or not names.isdisjoint(self._job.keep)
        return is_kept and names.isdisjoint(self._job.skip)

    def _switch_components(self, settings: BaseSettings) -> Iterator[Component]:
        for setting, kind in _COMPONENTS.items():
            # The two as one, since a component may be spelled differently in each.
            listed = [*settings[f"{setting}_BASE"].items(), *settings[setting].items()]
            entries = {_path(key): (key, order) for key, order in listed}
            staying = {}
            for path, (key, order) in entries.items():
                if order is None:
                    continue
                is_suspect = kind == "pipeline" or (kind == "extension" and _is_own(path))
                is_on = self._is_on(path, by_default=not is_suspect)
                if is_suspect or _is_own(path) or not is_on:
                    yield Component(kind, path, is_on)
                if is_on:
                    staying[key] = order
            changes = {f"{setting}_BASE": {}, setting: staying}
            settings.setdict(changes, ABOVE_THE_COMMAND_LINE)

    def _switch_scheduling(self, settings: BaseSettings) -> Iterator[Component]:
        for setting, kind in _SCHEDULING.items():
            path = _path(load_object(settings[setting]))
            # Any but Scrapy's and the plugin's own may share its state with other crawls.
            is_suspect = _is_own(path) or "Redis" in path
            is_on = self._is_on(path, by_default=not is_suspect)
            if is_suspect or not is_on:
                yield Component(kind, path, is_on)
            if is_on:
                continue
            stand_in = getattr(default_settings, setting)
            # The add-on would not replace a user's dupefilter either.
            is_ours = Deduplicating in getattr(load_object(settings[setting]), "__mro__", ())
            if is_ours and self._job.side == PLUGIN:
                stand_in = "scrapy_linknorm.LinkNormDupeFilter"
            settings.set(setting, stand_in, ABOVE_THE_COMMAND_LINE)

    def _switch_settings(self, settings: BaseSettings) -> Iterator[Component]:
        for name in _SCRAPYS_OWN:
            if settings.getbool(name) if name.endswith("_ENABLED") else settings.get(name):
                yield Component("setting", name, False)
        changes = _SCRAPYS_OWN | own_log(self._job)
        collector = _path(settings["STATS_CLASS"])
        if not (is_on := self._is_on(collector, by_default=False)):
            changes["STATS_CLASS"] = default_settings.STATS_CLASS
        if _is_own(collector):
            yield Component("stats collector", collector, is_on)
        changes |= dict.fromkeys(["TELNETCONSOLE_ENABLED", "REMOTE_CONTROL_ENABLED"], False)
        for name in ("FILES_STORE", "IMAGES_STORE"):
            if settings.get(name):
                changes[name] = str(self._job.path(name))
        settings.setdict(changes, ABOVE_THE_COMMAND_LINE)


def _always_on(settings: BaseSettings) -> list[Component]:
    addons = [addon for addon, order in settings["ADDONS"].items() if order is not None]
    handlers = filter(None, settings["DOWNLOAD_HANDLERS"].values())
    return [
        Component(kind, path, True)
        for kind, listed in (("add-on", addons), ("download handler", handlers))
        for path in sorted(set(map(_path, listed)))
        if _is_own(path)
    ]


def _path(component: Any) -> str:
    """Without importing it, since that alone may open a database."""
    if isinstance(component, str):
        return component
    return f"{component.__module__}.{component.__qualname__}"


def _is_own(path: str) -> bool:
    return not path.startswith(_PROVIDED)
