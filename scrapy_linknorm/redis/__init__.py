"""Workers that share a crawl through Redis."""

try:
    import scrapy_redis  # noqa: F401
except ImportError as error:
    raise ImportError("RedisDupeFilter needs the extra scrapy-linknorm[redis]") from error

from .dupefilter import RedisDupeFilter

__all__ = ["RedisDupeFilter"]
