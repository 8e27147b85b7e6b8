"""The options of each subcommand, and checks on their values."""

import sys
from argparse import SUPPRESS, ArgumentParser, Namespace, RawDescriptionHelpFormatter
from typing import Any, NamedTuple

from ..core.urls.masking import quoted
from ..core.urls.whatwg import can_be_base, join
from .formats import FORMATS

_REPEATED: dict[str, Any] = {"action": "append", "default": []}
#: The names of each option, and the arguments of argparse for it.
_OPTIONS: dict[str, dict[str, Any]] = {
    "--spider": {"metavar": "NAME", "help": "use this spider's settings, flags or history"},
    "-a": _REPEATED
    | {"dest": "spider_arguments", "metavar": "NAME=VALUE", "help": "as for 'scrapy crawl'"},
    "-o --output": {"metavar": "FILE", "help": "write to FILE, or with - to standard output"},
    "--since": {"metavar": "DATE", "help": "list the changes of all runs since DATE, in UTC"},
    "--check": {"action": "store_true", "help": "exit with 1 if the last run was not sound"},
    "--base": {"metavar": "URL", "help": "the page that the links were found on"},
    "--start": _REPEATED | {"metavar": "URL", "help": "begin here, in place of the spider's start"},
    "--keep": _REPEATED | {"metavar": "NAME", "help": "leave this component on"},
    "--skip": _REPEATED | {"metavar": "NAME", "help": "turn this middleware off"},
    "--format": {"choices": list(FORMATS), "help": "format of the input (default: detect)"},
    "--encoding": {"help": "encoding of an input without a byte order mark (default: UTF-8)"},
    "--delimiter": {"metavar": "CHARACTER", "help": "what separates CSV cells (default: detect)"},
    "--base-field": {"metavar": "NAME", "help": "the field that holds each row's page URL"},
    "--fields": {"metavar": "PATTERNS", "help": "link fields, in place of LINKNORM_ITEM_FIELDS"},
    "--list-separator": {"metavar": "TEXT", "help": "what separates the links in one value"},
    "--unique": {"action": "store_true", "help": "leave out rows that repeat an earlier one"},
}


class _Subcommand(NamedTuple):
    arguments: str
    purpose: str
    options: str


_SUBCOMMANDS = {
    "compare": _Subcommand(
        "SPIDER", "Run a spider without and with the plugin.", "-a --start --keep --skip"
    ),
    "explain": _Subcommand(
        "URL [URL]", "Show the way from a link to its key.", "--base --spider -a"
    ),
    "forget": _Subcommand("URL [URL ...]", "Make pages of the history due.", "--spider -a"),
    "report": _Subcommand(
        "[FILE]", "Show an advice file or a history.", "-o --spider --since --check"
    ),
    "resolve": _Subcommand(
        "FILE",
        "Repair the links of an export. The output has the format of the input.",
        "-o --base --base-field --fields --list-separator --unique --format --delimiter "
        "--encoding --spider -a",
    ),
}


def usage() -> str:
    return " | ".join(f"{name} {command.arguments}" for name, command in _SUBCOMMANDS.items())


def add_options(parser: ArgumentParser) -> None:
    """argparse can list an option only once, so the help for each subcommand is a text."""
    for names, details in _OPTIONS.items():
        hidden: dict[str, Any] = details | {"help": SUPPRESS}
        parser.add_argument(*names.split(), **hidden)
    bases: Any = RawDescriptionHelpFormatter, parser.formatter_class
    formatter: Any = type("Formatter", bases, {})
    parser.formatter_class = formatter
    parser.epilog = "\n".join(map(_help_for, _SUBCOMMANDS))


def _help_for(name: str) -> str:
    arguments, purpose, options = _SUBCOMMANDS[name]
    parser = ArgumentParser(usage=SUPPRESS, add_help=False)
    group = parser.add_argument_group(f"scrapy linknorm {name} {arguments}", purpose)
    for names, details in _OPTIONS.items():
        if names.split()[0] in options.split():
            group.add_argument(*names.split(), **details)
    return parser.format_help()


def warn_of_idle_options(subcommand: str, opts: Namespace) -> None:
    for names, details in _OPTIONS.items() if subcommand in _SUBCOMMANDS else ():
        first, last = names.split()[0], names.split()[-1]
        is_given = getattr(opts, details.get("dest", last.lstrip("-").replace("-", "_")))
        if is_given and first not in _SUBCOMMANDS[subcommand].options.split():
            print(f"scrapy linknorm: {first} has no effect on {subcommand}", file=sys.stderr)


def is_base(value: object) -> bool:
    return isinstance(value, str) and (url := join(value)) is not None and can_be_base(url)


def check_base(base: str | None) -> None:
    if base is not None and not is_base(base):
        raise ValueError(f"--base must be a URL such as https://example.com/, got {quoted(base)}")
