"""Telling apart the runs of a spider that were given different arguments."""

from inspect import signature

from ..watch.values import digest_of, values_of

#: Scrapyd gives each run an argument _job.
_OF_SCRAPY = ("name", "state", "_job")


def scope_of(spider: object) -> str:
    """Sum up the spider's arguments, which Scrapy keeps only as attributes among others."""
    # Such an argument may have gone into a private attribute, or into the start URLs.
    hides_an_argument = any(
        parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        and not hasattr(spider, name)
        for name, parameter in signature(type(spider)).parameters.items()
    )
    arguments = {
        name: value
        for name, value in vars(spider).items()
        if isinstance(value, str | int | float | list | tuple | set | frozenset | dict)
        if name not in _OF_SCRAPY
        if hides_an_argument or not (name == "start_urls" or name.startswith("_"))
    }
    texts = [value for value in values_of(arguments) if not value[1].startswith("<")]
    return digest_of(texts)[:8] if texts else ""
