"""The ``scrapy linknorm`` command. Each ``scrapy crawl`` imports this, so the rest comes later."""

from argparse import ArgumentParser, Namespace

from scrapy.commands import ScrapyCommand


class Command(ScrapyCommand):
    """Has the subcommands that options.py lists."""

    requires_crawler_process = False
    default_settings = {"LOG_ENABLED": False}

    def syntax(self) -> str:
        from .options import usage

        return f"{usage()} [options]"

    def short_desc(self) -> str:
        return "See what the plugin changes, explain a link, show a report, or repair stored links"

    def add_options(self, parser: ArgumentParser) -> None:
        from .options import add_options

        super().add_options(parser)
        add_options(parser)

    def run(self, args: list[str], opts: Namespace) -> None:
        from .dispatch import run

        assert self.settings is not None
        self.exitcode = run(args, opts, self.settings)

    def process_options(self, args: list[str], opts: Namespace) -> None:
        super().process_options(args, opts)
        assert self.settings is not None
        # An older Scrapy opens the project's log file for any command, and may empty it.
        self.settings.set("LOG_FILE", None, "cmdline")
