"""Handing each subcommand to its module."""

import io
import os
import sys
from argparse import Namespace

from scrapy.exceptions import UsageError
from scrapy.settings import Settings
from scrapy.utils.conf import arglist_to_dict
from scrapy.utils.misc import load_object

from ..core.settings import Config
from ..core.urls.masking import masked
from . import compare, explain, options, report, resolve


def run(args: list[str], opts: Namespace, project: Settings) -> int:
    """Return the exit status."""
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
                return compare.run(opts, *_settings(project, opts))
            case ["explain", *hrefs] if 1 <= len(hrefs) <= 2:
                return explain.run(hrefs, opts.base, _settings(project, opts)[1])
            case ["forget", *urls] if urls:
                from . import history

                return history.forget(urls, opts.spider, *_settings(project, opts, True))
            case ["report", place]:
                return report.run(place, opts)
            case ["report"] if place := _settings(project, opts, True)[0]["LINKNORM_HISTORY"]:
                return report.of_history(os.fspath(place), opts)
            case ["resolve", *files] if len(files) == 1 or not (files or sys.stdin.isatty()):
                return resolve.run([*files, "-"][0], opts, _settings(project, opts)[1])
            case _:
                raise UsageError(f"expected {options.usage()}")
    except BrokenPipeError:
        # The reader has had enough, as "head" does. Keep Python from complaining at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 2
    except (OSError, ValueError, ModuleNotFoundError) as error:
        print(f"scrapy linknorm: {masked(str(error))}", file=sys.stderr)
        return 2


def _settings(
    project: Settings, opts: Namespace, may_lack_spider: bool = False
) -> tuple[Settings, Config]:
    settings = project.copy()
    spider: object = None
    if opts.spider:
        loader = load_object(settings["SPIDER_LOADER_CLASS"]).from_settings(settings.frozencopy())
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
