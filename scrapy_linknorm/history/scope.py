"""Telling apart the runs of a spider that were given different arguments."""

from ..watch.values import digest_of, values_of


def scope_of(spider: object) -> str:
    """Sum up the spider's arguments, which Scrapy keeps only as attributes among others."""
    arguments = {
        name: value
        for name, value in vars(spider).items()
        if isinstance(value, str | int | float | list | tuple | set | frozenset | dict)
        if name not in ("name", "start_urls", "state") and not name.startswith("_")
    }
    texts = [value for value in values_of(arguments) if not value[1].startswith("<")]
    return digest_of(texts)[:8] if texts else ""
