"""The dupefilter for many machines, under the scheduler of scrapy-redis."""

import logging
from itertools import count
from typing import Any, Self
from uuid import uuid4

from scrapy import Request, Spider
from scrapy.crawler import Crawler
from scrapy.dupefilters import BaseDupeFilter, RFPDupeFilter

try:
    from redis import RedisError
    from scrapy_redis import defaults
    from scrapy_redis.connection import get_redis_from_settings
except ImportError as error:
    raise ImportError("RedisDupeFilter needs the extra scrapy-linknorm[redis]") from error

from .context import Context
from .dedupe.aliasfile import warn_of_stale_aliases
from .dedupe.rule import DuplicateRule
from .dedupe.store import Alias, Known
from .settings import is_enabled
from .urls.masking import quoted

logger = logging.getLogger(__name__)

# Store.claim, run by Redis. The answer is 0, 1 or a trace.
_CLAIM = """
local seen, aliases, receipt = KEYS[1], KEYS[2], KEYS[3]
local call, fingerprint, alias, trace, decides = unpack(ARGV)
-- The client repeats a call whose answer got lost, which must not look like a duplicate.
if redis.call('GET', receipt) == call then return 0 end
-- People delete the set to crawl everything again.
if redis.call('EXISTS', seen) == 0 then redis.call('DEL', aliases) end
if alias then
    local first = redis.call('HGET', aliases, alias)
    if first and decides == '1' then
        return redis.call('SISMEMBER', seen, fingerprint) == 1 and 1 or first
    end
    redis.call('HSETNX', aliases, alias, trace)
end
if redis.call('SADD', seen, fingerprint) == 0 then return 1 end
redis.call('SET', receipt, call, 'EX', 3600)
return 0
"""


class RedisDupeFilter(BaseDupeFilter):
    """Shares fingerprints and aliases between workers, at one round trip for each request."""

    def __init__(self, crawler: Crawler, server: Any, key: str) -> None:
        assert crawler.request_fingerprinter
        self.server = server
        self.key = key
        self._fingerprinter = crawler.request_fingerprinter
        self._persists = crawler.settings.getbool("SCHEDULER_PERSIST")
        self._logger = RFPDupeFilter(debug=crawler.settings.getbool("DUPEFILTER_DEBUG"))
        self._keys = [key, f"{key}:linknorm:1:aliases", f"{key}:linknorm:1:receipt:{uuid4().hex}"]
        self._flags_key = f"{key}:linknorm:1:flags"
        self._calls = count()
        self._script = server.register_script(_CLAIM)
        server.script_load(_CLAIM)
        self._rule: DuplicateRule | None = None
        self._signature = ""
        if is_enabled(crawler.settings):
            context = Context.of(crawler, "dupefilter")
            self._rule = DuplicateRule(context, self._fingerprinter)
            self._signature = context.config.domains.signature
            self._discard_stale_aliases()

    @classmethod
    def from_spider(cls, spider: Spider) -> Self:
        return cls._for(spider.crawler, spider.name)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls._for(crawler, (crawler.spider or crawler.spidercls).name)

    @classmethod
    def _for(cls, crawler: Crawler, spider_name: str) -> Self:
        settings = crawler.settings
        key = settings.get("SCHEDULER_DUPEFILTER_KEY", defaults.SCHEDULER_DUPEFILTER_KEY)
        return cls(crawler, get_redis_from_settings(settings), key % {"spider": spider_name})

    def request_seen(self, request: Request) -> bool:
        if self._rule is None:
            return self.claim(request, None) is not None
        return self._rule.is_duplicate(request, self.claim)

    def claim(self, request: Request, alias: Alias | None) -> Known | None:
        arguments = [next(self._calls), self._fingerprinter.fingerprint(request).hex()]
        if alias:
            # With the signature, a worker that has other flags cannot hide pages from this one.
            name = f"{self._signature}:{alias.fingerprint.hex()}"
            arguments += [name, alias.trace, int(alias.decides)]
        try:
            answer = self._script(keys=self._keys, args=arguments)
        except RedisError as error:
            # Scrapy may not show the exception until the crawl ends.
            logger.error("Redis failed, and %s was not scheduled: %r", quoted(request.url), error)
            raise
        if isinstance(answer, int):
            return Known() if answer else None
        return Known(_text(answer))

    def log(self, request: Request, spider: Spider) -> None:
        self._logger.log(request, spider)

    def clear(self) -> None:
        self.server.delete(*self._keys, self._flags_key)

    def close(self, reason: str = "") -> None:
        if not self._persists:
            self.clear()

    def _discard_stale_aliases(self) -> None:
        previous = self.server.getset(self._flags_key, self._signature)
        if previous and _text(previous) != self._signature and self.server.delete(self._keys[1]):
            warn_of_stale_aliases(f"the Redis key {self._keys[1]}")


def _text(reply: bytes | str) -> str:
    return reply.decode() if isinstance(reply, bytes) else reply
