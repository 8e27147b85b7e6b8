"""Finding the settings that no enabled component acts on."""

from collections.abc import Collection, Iterator

from scrapy.settings import BaseSettings

from ..settings import Config
from ..urls.flags import MERGING_FLAGS, RESOLVING_FLAGS, SPLITTING_FLAGS


def idle_settings(roles: set[str], config: Config, settings: BaseSettings) -> Iterator[str]:
    """Yield a warning for each, given the *roles* that the plugin's components have taken."""

    def idle_flags(flags: Collection[str], problem: str) -> Iterator[str]:
        if idle := sorted(config.domains.in_use.intersection(flags)):
            yield f"These flags have NO EFFECT: {', '.join(idle)}. They are set, but {problem}"

    dupefilter = (
        f"the dupefilter, {settings['DUPEFILTER_CLASS']}, cannot apply them. Set "
        "DUPEFILTER_CLASS to scrapy_linknorm.LinkNormDupeFilter, or under scrapy-redis to "
        "scrapy_linknorm.redis.RedisDupeFilter"
    )
    if "dupefilter" not in roles:
        yield from idle_flags(MERGING_FLAGS, dupefilter)
    if "fingerprinter" not in roles:
        yield from idle_flags(SPLITTING_FLAGS, "LinkNormFingerprinter is not in use")
    elif "dupefilter" not in roles and "scrapy_redis" in str(settings["DUPEFILTER_CLASS"]):
        yield from idle_flags(SPLITTING_FLAGS, dupefilter)
    if "spider middleware" not in roles:
        if "downloader middleware" not in roles:
            yield from idle_flags(RESOLVING_FLAGS, "neither of the middlewares is enabled")
        if config.link_log:
            yield "LINKNORM_LINK_LOG is incomplete without LinkNormSpiderMiddleware"
        if config.advice or config.skips:
            yield "Nothing is advised or skipped without LinkNormSpiderMiddleware"
    if config.advice and "advisor" not in roles:
        yield "LINKNORM_ADVICE has no effect without the add-on or AdviceMiddleware"
    if config.learns and "advisor" not in roles:
        yield "LINKNORM_LEARN has no effect without the add-on or AdviceMiddleware"
    if not config.history:
        yield from idle_flags(["recrawl_after"], "LINKNORM_HISTORY is not")
        if config.recrawl_after:
            yield "LINKNORM_RECRAWL_AFTER has no effect without LINKNORM_HISTORY"
    elif "downloader middleware" not in roles:
        yield "LINKNORM_HISTORY is incomplete without LinkNormDownloaderMiddleware"
    elif "dupefilter" not in roles and settings.getbool("SCHEDULER_PERSIST"):
        yield "A finished job cannot start afresh, unless the dupefilter is RedisDupeFilter"
    if config.prunes and roles.isdisjoint({"downloader middleware", "advisor"}):
        yield "LINKNORM_PRUNE has no effect without LinkNormDownloaderMiddleware"
    if config.seen_on_disk and "local store" not in roles:
        yield "LINKNORM_SEEN_STORE has no effect unless the dupefilter is LinkNormDupeFilter"
