"""What the opt-in extensions share."""

from pathlib import Path
from typing import Self

from scrapy.crawler import Crawler
from scrapy.settings import BaseSettings

from .compat.refusals import refusing
from .plugin import Plugin
from .settings import expecting


class Feature:
    """The base of the opt-in extensions, which read their settings as they are built."""

    def __init__(self, plugin: Plugin) -> None:
        self.plugin = plugin

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        plugin = Plugin.of(crawler)
        with refusing():
            feature = cls(plugin)
        plugin.checks.append(feature.check)
        plugin.openings.append(feature.open)
        return feature

    def check(self) -> None:
        """Raise ValueError if its stored state cannot be used, and change nothing."""

    def open(self) -> None:
        """Called as the spider opens, when the dupefilter has brought its store.

        If it raises CloseSpider, no later feature is opened.
        """


def read_path(settings: BaseSettings, name: str) -> Path | None:
    with expecting(settings, name, "the path of a file") as value:
        return Path(value) if value else None
