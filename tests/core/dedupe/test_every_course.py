"""An exhaustive check of the rule, on the real deduplicator with a stand-in for the engine.

Each spelling of one page works, fails, or redirects to another for good or for now. Every such
site is crawled with every interleaving of finding spellings and fetching what is queued. The
spellings are interchangeable, so finding them in one order covers all orders.
"""

from collections import Counter
from contextlib import suppress
from itertools import product
from types import SimpleNamespace

import pytest
from scrapy import Request, signals
from scrapy.exceptions import DontCloseSpider
from scrapy.settings import Settings

from scrapy_linknorm import LinkNormFingerprinter
from scrapy_linknorm.core.dedupe import waiting
from scrapy_linknorm.core.dedupe.candidates import Candidates
from scrapy_linknorm.core.dedupe.deduplicator import Deduplicator
from scrapy_linknorm.core.dedupe.holding import Holding
from scrapy_linknorm.core.idle import IdleSteps
from scrapy_linknorm.core.state.local import InMemory
from scrapy_linknorm.core.urls.domains import Domains

from ...support.crawling import EX
from ...support.spellings import FLAGS

FOUR = [f"{EX}/a{end}" for end in ("", "/", "?gclid=1", "/?gclid=1")]
DOMAINS = Domains({"test": FLAGS["LINKNORM_DOMAINS"]})
SETTINGS = Settings()
FINGERPRINTER = LinkNormFingerprinter(domains=DOMAINS)
# No hook hears of a request that vanishes, as one does that is sent off the site.
WORKS, FAILS, VANISHES = "works", "fails", "vanishes"


class Silent:
    def __getattr__(self, name):
        return lambda *args, **kwargs: 0


class Crawl:
    spider = True

    def __init__(self, site, urls):
        self.site, self.undiscovered, self.queue, self.pages = site, list(urls), [], 0
        self.hooks, seen = {}, set()

        def add(request):
            seen.add(FINGERPRINTER.fingerprint(request))

        connect = SimpleNamespace(connect=lambda hook, signal: self.hooks.update({signal: hook}))
        crawler = SimpleNamespace(engine=self, signals=connect, settings=SETTINGS)
        store = InMemory(seen.__contains__, add, None, None, None)
        holding = Holding(crawler, store)
        candidates = Candidates(crawler, Silent(), FINGERPRINTER, DOMAINS)
        self.deduplicator = Deduplicator(crawler, Silent(), holding, candidates, Silent())
        self.run = IdleSteps(crawler)
        self.run.add(1, lambda: not holding.catch_up())
        self.run.add(2, self.deduplicator.waiting.when_idle)

    def crawl(self, request):
        if not self.deduplicator.is_duplicate(request):
            self.queue.append(request)

    def spider_is_idle(self):
        return not self.queue

    def moves(self):
        if not self.queue and not self.undiscovered:
            with suppress(DontCloseSpider):
                self.hooks[signals.spider_idle]()
        return len(self.queue) + bool(self.undiscovered)

    def move(self, number):
        if number == len(self.queue):
            return self.crawl(Request(self.undiscovered.pop(0)))
        request = self.queue.pop(number)
        answer, meta = self.site[request.url], request.meta
        if answer in (WORKS, FAILS):
            self.pages += answer == WORKS
            response = SimpleNamespace(status=200 if answer == WORKS else 404)
            self.hooks[signals.response_received](response, request)
        elif answer != VANISHES:
            hop = {"redirect_urls": [*meta.get("redirect_urls", ()), request.url]}
            hop["redirect_reasons"] = [*meta.get("redirect_reasons", ()), answer[1]]
            self.crawl(Request(answer[0], meta=meta | hop))
        return None


def leads_to_the_page(url, site):
    for _ in site:
        if isinstance(site[url], tuple):
            url = site[url][0]
    return site[url] == WORKS


def outcomes(urls, failures):
    """Count the courses that do and do not reach a page to which some found spelling leads."""
    counts = Counter()
    answers = [
        [
            WORKS,
            *failures,
            *((other, code) for other in urls if other != url for code in (301, 302)),
        ]
        for url in urls
    ]
    for choice, size in product(product(*answers), range(1, len(urls) + 1)):
        site = dict(zip(urls, choice, strict=True))
        if not any(leads_to_the_page(url, site) for url in urls[:size]):
            continue
        courses = [[]]
        while courses:
            course, crawl = courses.pop(), Crawl(site, urls[:size])
            for number in course:
                crawl.moves()
                crawl.move(number)
            while not crawl.pages and (moves := crawl.moves()):
                courses += ([*course, number] for number in range(1, moves))
                course.append(0)
                crawl.move(0)
            counts["reached" if crawl.pages else "lost"] += 1
    return counts


def test_no_page_is_lost_among_three_urls():
    counts = outcomes(FOUR[:3], [FAILS, VANISHES])
    assert counts["lost"] == 0 and counts["reached"] > 1000


@pytest.mark.slow
def test_no_page_is_lost_among_four_urls():
    counts = outcomes(FOUR, [FAILS, VANISHES])
    print(counts)
    assert counts["lost"] == 0 and counts["reached"] > 50_000


@pytest.mark.parametrize("broken", [(Holding, "release"), (waiting.WaitingRoom, "when_idle")])
def test_that_check_catches_a_rule_that_does_not_release(monkeypatch, broken):
    monkeypatch.setattr(*broken, lambda *args: None)
    assert outcomes(FOUR[:2], [FAILS, VANISHES])["lost"] > 0
