"""Refusing to start a crawl.

A refusal has to come while the components are built. Once the spider is being opened, Scrapy
closes it after an error, and then writes over files of the job such as ``spider.state``.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

logger = logging.getLogger(__name__)


@contextmanager
def refusing() -> Iterator[None]:
    """Log the reason for a refusal, since some versions of Scrapy bury it under other errors."""
    try:
        yield
    except ValueError as error:
        if not vars(error).get("is_logged"):
            vars(error)["is_logged"] = True
            logger.error("The crawl cannot start. %s", error)
        raise
