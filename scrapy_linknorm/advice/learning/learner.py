"""Applying rules within the crawl that found them: skipping, spot checks, and second thoughts."""

import json
import logging
from collections import Counter, defaultdict
from collections.abc import Iterator

from scrapy import Request, signals

from ...core.compat.engine import is_closing
from ...core.dedupe.skipping import Cause
from ...core.meta import past_the_dupefilter
from ...core.urls.masking import masked_value, quoted
from ...watch.facts import RequestFacts
from ...watch.skipper import Skipper
from ...watch.spelling import spelling_of
from ...watch.steps import run_for_a_moment, run_to_the_end
from ...watch.watch import Watch
from ..evidence.collector import Collector, Listener
from ..evidence.jobfile import JobFile
from ..evidence.probes import Prober, second_fetch
from ..evidence.site import Site
from ..evidence.tallies import Tally
from ..pages.fetch import End, Fetch
from ..rules.proposals import Rule
from ..rules.rulebook import Rulebook
from ..rules.trust import FOR_LEARNING
from .endless import ENDLESS

_FIRST_GAP, _LONGEST_GAP = 8, 50
#: A rule is checked in each kind of URL until it has this many pairs there.
_PAIRS_IN_A_SECTION = 2
#: While it has fewer values than this, each new one is checked.
_FEW_VALUES = 8
_SECOND_FETCHES = 5
_AND = " and "


class Learner(Skipper, Listener):
    """Skips the other spellings of a page, under the rules that it has learned so far."""

    name = "learning"

    def __init__(
        self, watch: Watch, collector: Collector, learns: bool, prober: Prober, job: JobFile | None
    ) -> None:
        super().__init__(watch)
        self._collector, self._learns, self._prober, self._job = collector, learns, prober, job
        self._minds_depth = self._crawler.settings.getint("DEPTH_LIMIT") > 0
        self._books: dict[Site, Rulebook] = {}
        # The rules of earlier crawls, by site, each with some values that it has held for.
        self._learned_before: dict[str, dict[Rule, list[str]]] = defaultdict(dict)
        self._is_replaying = False
        # Weighing that is still to be done, a step at a time.
        self._to_consider: dict[Site, set[Rule]] = defaultdict(set)
        self._steps: Iterator[None] | None = None
        # The requests that are skipped for a page which has not come yet.
        self._awaiting: dict[Fetch, list[tuple[Cause, bytes]]] = defaultdict(list)
        # For each cause: the requests since its last spot check, its checks, and its last request.
        self._since_check: Counter[Cause] = Counter()
        self._checks: Counter[Cause] = Counter()
        self._last_slot: dict[Cause, bytes] = {}
        self._checked_at_the_end: set[Cause] = set()
        if learns:
            collector.subscribe(self)
        self._crawler.signals.connect(self._spider_closed, signals.spider_closed)

    def skips(self, facts: RequestFacts) -> bool:
        self._work()
        if (found := self._cause(facts)) is None:
            return False
        cause, twin, is_covered = found
        self._since_check[cause] += 1
        gap = min(_FIRST_GAP + 4 * self._checks[cause], _LONGEST_GAP)
        if not is_covered or self._since_check[cause] > gap:
            self._since_check[cause] = 0
            self._checks[cause] += 1
            self._reporter.count("linknorm/learning/spot_checks")
            return False
        if not self._skip(facts.request, cause):
            return False
        slot = self._last_slot[cause] = self._skipping.slot_of(facts.request)
        self._watch.tell("same_page", facts.request, twin.url)
        if twin.end is End.PENDING:
            self._awaiting[twin].append((cause, slot))
        return True

    def owns(self, cause: Cause) -> bool:
        return self._learns and super().owns(cause)

    def review(self, cause: Cause) -> None:
        def judge(request: Request) -> Cause | None:
            found = self._cause(RequestFacts.of(request))
            if found is None or found[1].end is not End.PAGE or not found[2]:
                return None
            self._last_slot[found[0]] = self._skipping.slot_of(request)
            return found[0]

        # What a finished crawl has skipped stays so, although its pages are not kept.
        if not (self._job and self._job.has_finished):
            self._skipping.review(cause, judge)

    async def open(self) -> None:
        for name, values in self._watch.memory.recall(self.name).items():
            host, *rule = json.loads(name)
            self._learned_before[host][Rule(*rule)] = values
        if self._job and self._crawler.engine:
            await run_to_the_end(self._replay(self._job.fetches if self._learns else []))
            for request in self._job.requests:
                self._crawler.engine.crawl(past_the_dupefilter(request))
            self._job.fetches.clear()

    def _replay(self, fetches: list[tuple[Fetch, End]]) -> Iterator[None]:
        # No rule is weighed until all pages are in, since a later page may have refuted it.
        self._is_replaying = True
        for fetch, end in fetches:
            for url, _, _ in yields.requests if (yields := fetch.yields) else ():
                self._collector.urls_met.add(url)
            if site := self._collector.sites.begin(fetch):
                self._collector.weigh(site, fetch, end)
            yield
        self._is_replaying = False
        while self._steps or self._to_consider:
            self._work()
            yield

    def _book(self, site: Site) -> Rulebook:
        if site not in self._books:
            self._books[site] = Rulebook(site, FOR_LEARNING, self._known_rules(site))
        return self._books[site]

    def _known_rules(self, site: Site) -> dict[Rule, list[str]]:
        return self._learned_before.get(site.name.removeprefix("www."), {})

    def _remember(self, site: Site, rule: Rule, values: list[str] | None) -> None:
        name = json.dumps([site.name.removeprefix("www."), *rule])
        self._watch.memory.remember(self.name, name, values)

    def _cause(self, facts: RequestFacts) -> tuple[Cause, Fetch, bool] | None:
        """Return why to skip it, for which page, and whether the evidence covers such a URL."""
        site = self._collector.sites.site_of(facts.url)
        book = self._books.get(site) if site else None
        twin = book and book.twin_of(facts.url)
        if not (site and book and twin) or twin.end not in (End.PAGE, End.PENDING):
            return None
        own = self._collector.describe(facts)
        is_alike = (own.callback, own.variant) == (twin.callback, twin.variant)
        if not (own.is_plain and twin.is_plain and is_alike) or twin.is_probe:
            return None
        if self._minds_depth and own.depth < twin.depth:
            return None
        if not (rules := book.causes((facts.url, twin.url))):
            return None
        cause = Cause(self.name, site.name, _AND.join(map(str, rules)))
        return cause, twin, all(self._is_covered(site, rule, facts.url) for rule in rules)

    def fetch_started(self, site: Site, fetch: Fetch) -> None:
        self._book(site).note_start(fetch)

    def fetch_weighed(self, site: Site, fetch: Fetch, rules: set[Rule]) -> None:
        book = self._book(site)
        book.check(fetch)
        self._settle(fetch)
        for rule, tally in book.drop_refuted().items():
            self._reporter.count("linknorm/learning/rules_dropped")
            self._remember(site, rule, None)
            pair = next(iter(tally.against + tally.doubts), None)
            why = "{} and {} differ".format(*map(quoted, pair.urls)) if pair else "it may be chance"
            message = "Dropped the learned rule %s, since %s. What it skipped is fetched."
            self._reporter.log(logging.INFO, message, rule, why)
            for cause in list(self._skipping.counts):
                is_of_the_site = self.owns(cause) and cause.group in site.hosts
                if is_of_the_site and str(rule) in cause.reason:
                    self._skipping.unskip(cause)
        known = self._known_rules(site)
        for rule in list(filter(site.tallies.is_refuted, known)):
            del known[rule]
            self._remember(site, rule, None)
        self._to_consider[site] |= rules
        self._fetch_again_if_useful(site, rules)
        self._work()

    def _settle(self, twin: Fetch) -> None:
        for cause, slot in self._awaiting.pop(twin, ()):
            if twin.end is not End.PAGE:
                self._skipping.unskip(cause, slot)

    def fetch_forgotten(self, site: Site, fetch: Fetch) -> None:
        self._settle(fetch)
        self._book(site).forget(fetch)
        if len(site.fetches) == 1 and not self._book(site).rules:
            del self._books[site]

    def _work(self) -> None:
        if self._steps is None and self._to_consider and not self._is_replaying:
            self._steps = self._consider()
        if self._steps and run_for_a_moment(self._steps):
            self._steps = None

    def _consider(self) -> Iterator[None]:
        while self._to_consider:
            site, rules = self._to_consider.popitem()
            book = self._book(site)
            known = set(book.rules)
            yield from book.consider(rules)
            for rule in book.rules.keys() - known:
                self._reporter.count("linknorm/learning/rules")
                self._remember(site, rule, sorted(self._values(site, rule))[:_FEW_VALUES])
                self._reporter.log(logging.INFO, "Learned for %s: %s", site.name, rule)

    def _fetch_again_if_useful(self, site: Site, rules: set[Rule]) -> None:
        tallies = filter(None, map(site.tallies.by_rule.get, rules))
        fetch = second_fetch(site, tallies, FOR_LEARNING.narrow // 2)
        if not fetch or site in self._prober.busy_sites or is_closing(self._crawler):
            return
        limit = self._prober.limit
        if site.book_probe(fetch.url, _SECOND_FETCHES if limit is None else limit):
            fetch.is_refetched = True
            self._prober.send(site, iter([(fetch.url, fetch)]))

    def when_idle(self) -> bool:
        """Release what waits for a page that never came, and check each rule a last time."""
        for twin in list(self._awaiting):
            self._settle(twin)
        for cause in self._last_slot.keys() - self._checked_at_the_end:
            self._checked_at_the_end.add(cause)
            if self._skipping.counts[cause] > 0:
                self._reporter.count("linknorm/learning/spot_checks")
                self._skipping.unskip(cause, self._last_slot[cause])
        return self._prober.is_busy

    def _spider_closed(self, reason: str) -> None:
        if self._job and self._learns:
            self._job.save(None if reason == "finished" else self._collector.sites)
        elif self._job:
            self._job.remove()
        if self._learns:
            counts = Counter(
                {c: n for c, n in self._skipping.counts.items() if self.owns(c) and n > 0}
            )
            lines = [
                f"\n  {n} on {host}: {'an endless space' if reason == ENDLESS else reason}"
                for (_, host, reason), n in counts.most_common(30)
            ]
            message = "Learning skipped %d requests.%s"
            self._reporter.log(logging.INFO, message, counts.total(), "".join(lines))

    def _values(self, site: Site, rule: Rule) -> set[str]:
        """They are masked, since the history keeps some."""
        values = site.tallies.by_rule.get(rule, Tally()).values
        known = self._known_rules(site).get(rule, ())
        return {masked_value(rule.param, value) for value in (*values, *known)}

    def _is_covered(self, site: Site, rule: Rule, url: str) -> bool:
        """A kind of URL or a value that the evidence lacks is where a rule would fail."""
        spelling = spelling_of(url)
        if rule.takes_any_value and len(values := self._values(site, rule)) < _FEW_VALUES:
            own = spelling.traits.get(f"?{rule.param}", ())
            if not values.issuperset(masked_value(rule.param, value) for value in own):
                return False
        return (
            site.tallies.by_rule.get(rule, Tally()).sections[spelling.section]
            >= _PAIRS_IN_A_SECTION
        )
