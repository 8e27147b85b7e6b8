"""The crawls that release 0.2 paused to write the samples in tests/releases/samples_0_2."""

from pathlib import Path

from scrapy.exceptions import CloseSpider

from .crawling import EX, Follower, flags
from .server import NOT_FOUND, links

SAMPLES = Path(__file__).parents[1] / "releases/samples_0_2"
FLAGS = flags(strip_trailing_slash=True, strip_tracking_params=True)
#: 0.2 fetched "/" and "/done/". It left "/a?gclid=1" in the queue, and held "/a/" for it.
SITE = {
    f"{EX}/": links("/done/"),
    f"{EX}/a?gclid=1": NOT_FOUND,
    f"{EX}/a/": links("/done", "/done/", "/new"),
}
#: With learning, 0.2 fetched some of these, and skipped the others.
LOGINS = [f"/login?next=to{number}" for number in range(40)]
LOGIN_SITE = {f"{EX}/": links(*LOGINS)}


class Pauser(Follower):
    def parse(self, response):
        if response.url != f"{EX}/done/":
            yield from super().parse(response)
            return
        self.crawler.engine.pause()
        yield response.follow("/a?gclid=1")
        yield response.follow("/a/", self.parse_held, cb_kwargs={"note": "carried"})
        raise CloseSpider

    def parse_held(self, response, note):
        yield {"page": note}
        yield from super().parse(response)
