"""The ``scrapy linknorm`` command."""

import io
import os
import sys
from argparse import ArgumentParser, Namespace

from scrapy.commands import ScrapyCommand
from scrapy.exceptions import UsageError
from scrapy.settings import Settings
from scrapy.utils.conf import arglist_to_dict
from scrapy.utils.misc import load_object

from ..core.settings import Config
from . import compare, explain, options, report, resolve

__all__ = ["Command"]


class Command(ScrapyCommand):
    """Hands each subcommand to its module. Features are imported only by those that need them."""

    requires_project = False
    requires_crawler_process = False
    default_settings = {"LOG_ENABLED": False}

    def syntax(self) -> str:
        return f"{options.usage()} [options]"

    def short_desc(self) -> str:
        return "See what the plugin changes, explain a link, show a report, or repair stored links"

    def add_options(self, parser: ArgumentParser) -> None:
        super().add_options(parser)
        options.add_options(parser)

    def process_options(self, args: list[str], opts: Namespace) -> None:
        super().process_options(args, opts)
        assert self.settings is not None
        # An older Scrapy opens the project's log file for any command, and may empty it.
        self.settings.set("LOG_FILE", None, "cmdline")

    def run(self, args: list[str], opts: Namespace) -> None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            # What a console cannot show is written as an escape.
            sys.stdout.reconfigure(errors="backslashreplace")
        if unknown := [arg for arg in args if arg.startswith("-") and arg != "-"]:
            raise UsageError(f"unknown option {unknown[0]}")
        options.warn_of_idle_options(args[0] if args else "", opts)
        try:
            match args:
                case ["compare", spider]:
                    # Bad names and settings are reported before any crawl.
                    opts.spider = spider
                    self.exitcode = compare.run(opts, *self._settings(opts))
                case ["explain", *hrefs] if 1 <= len(hrefs) <= 2:
                    self.exitcode = explain.run(hrefs, opts.base, self._settings(opts)[1])
                case ["forget", *urls] if urls:
                    from . import history

                    self.exitcode = history.forget(urls, opts.spider, *self._settings(opts, True))
                case ["report", place]:
                    self.exitcode = report.run(place, opts)
                case ["report"] if place := self._settings(opts, True)[0]["LINKNORM_HISTORY"]:
                    self.exitcode = report.of_history(os.fspath(place), opts)
                case ["resolve", *files] if len(files) == 1 or not (files or sys.stdin.isatty()):
                    self.exitcode = resolve.run([*files, "-"][0], opts, self._settings(opts)[1])
                case _:
                    raise UsageError(f"expected {options.usage()}")
        except BrokenPipeError:
            # The reader has had enough, as "head" does. Keep Python from complaining at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            self.exitcode = 2
        except (OSError, ValueError, ModuleNotFoundError) as error:
            print(f"scrapy linknorm: {error}", file=sys.stderr)
            self.exitcode = 2

    def _settings(self, opts: Namespace, may_lack_spider: bool = False) -> tuple[Settings, Config]:
        assert self.settings is not None
        settings = self.settings.copy()
        spider: object = None
        if opts.spider:
            loader = load_object(settings["SPIDER_LOADER_CLASS"]).from_settings(
                settings.frozencopy()
            )
            if opts.spider in loader.list():
                spider = spider_class = loader.load(opts.spider)
                spider_class.update_settings(settings)
            elif not may_lack_spider:
                known = ", ".join(sorted(loader.list())) or "none, as this is no project"
                raise ValueError(f"there is no spider {opts.spider!r}; the spiders are: {known}")
        try:
            arguments = arglist_to_dict(opts.spider_arguments)
        except ValueError:
            raise UsageError("invalid -a value, use -a NAME=VALUE") from None
        if "linknorm_domains" in arguments:
            spider = Namespace(linknorm_domains=arguments["linknorm_domains"])
        return settings, Config.read(settings, spider)
