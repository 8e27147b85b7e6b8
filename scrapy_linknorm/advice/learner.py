"""Applying rules within the crawl that found them: skipping, spot checks, and second thoughts."""

import logging
from collections import Counter
from collections.abc import Iterator

from scrapy import Request

from ..context import Context
from ..meta import LEARNED, PARENT, own_chain
from ..urls.masking import quoted
from .ledger import FOR_LEARNING
from .rulebook import Rulebook
from .rules import Rule
from .shelf import AND, DEFERRED, ENDLESS, RELEASED, Shelf, again
from .site import Site
from .trails import Trail
from .traits import analyze, differences
from .visit import End, Visit

_FIRST_GAP, _LONGEST_GAP = 8, 50
_FEW_VALUES = 8
_BACK_OF_THE_QUEUE = 1000


class _Lesson:
    """What one site has taught so far."""

    def __init__(self, site: Site) -> None:
        self.book = Rulebook(site, FOR_LEARNING)
        self.since_check: Counter[Rule] = Counter()
        self.checks: Counter[Rule] = Counter()
        self.checked_novelties: set[tuple[Rule, str]] = set()


class Learner:
    def __init__(self, context: Context, shelf: Shelf) -> None:
        self._reporter = context.reporter
        self._shelf = shelf
        self._minds_depth = context.crawler.settings.getint("DEPTH_LIMIT") > 0
        self._lessons: dict[Site, _Lesson] = {}

    def book(self, site: Site) -> Rulebook:
        if site not in self._lessons:
            self._lessons[site] = _Lesson(site)
        return self._lessons[site].book

    def forget(self, site: Site, visit: Visit) -> None:
        self.book(site).forget(visit)
        if len(site.visits) == 1 and not self.book(site).rules:
            del self._lessons[site]

    def may_skip(self, request: Request) -> bool:
        """Inline downloads have no depth, and their callers wait for a response."""
        state = request.meta.get(LEARNED)
        is_filtered = not request.dont_filter or state == DEFERRED
        return (
            is_filtered
            and state != RELEASED
            and "depth" in request.meta
            and not own_chain(request.meta)
        )

    def holds(self, site: Site, request: Request, flavor: str, *, spot_checks: bool = True) -> bool:
        """Put *request* on the shelf if it is not to be fetched for now."""
        position = site.trails.position(site.find(request.meta.get(PARENT) or ""))
        if position and position.ends_at(request.url):
            return self._shelf.hold(request, position.trail, ENDLESS)
        book = self.book(site)
        twin = book.twin_of(request.url)
        if twin is None or twin.end not in (End.PAGE, End.PENDING) or twin.flavor != flavor:
            return False
        if self._minds_depth and request.meta["depth"] < twin.depth:
            return False
        if not (rules := book.causes((request.url, twin.url))):
            return False
        if spot_checks and self._is_due_for_a_check(site, request, twin, rules):
            self._reporter.count("linknorm/learning/spot_checks")
            return False
        return self._shelf.hold(request, twin, AND.join(map(str, rules)))

    def deferred(self, site: Site, request: Request) -> Request | None:
        """Return the request to queue in place of one that is likely to bring nothing new."""
        position = site.trails.position(site.find(request.meta.get(PARENT) or ""))
        if not (position and position.is_suspect) or LEARNED in request.meta:
            return None
        self._reporter.count("linknorm/learning/deferred")
        return again(request, DEFERRED).replace(priority=request.priority - _BACK_OF_THE_QUEUE)

    def note(self, site: Site, visit: Visit, trail: Trail | None) -> None:
        """Release whatever this visit has shown to be held in error."""
        book = self.book(site)
        book.check(visit)
        if visit.end is not End.PAGE:
            self._shelf.release(visit)
        if trail and not trail.is_endless:
            self._shelf.release(trail)
        for rule, tally in book.drop_refuted().items():
            self._reporter.count("linknorm/learning/rules_dropped")
            self._shelf.release_rule(site, str(rule))
            urls = next((pair.urls for pair in tally.against + tally.doubts), (visit.url, ""))
            self._reporter.log(
                logging.INFO,
                "Dropped the learned rule %s, since %s and %s differ. What it skipped is fetched.",
                rule,
                *map(quoted, urls),
            )

    def consider(self, site: Site, rules: set[Rule]) -> Iterator[None]:
        book = self.book(site)
        known = set(book.rules)
        yield from book.consider(rules)
        for rule in book.rules.keys() - known:
            self._reporter.count("linknorm/learning/rules")
            self._reporter.log(logging.INFO, "Learned for %s: %s", min(site.hosts), rule)

    def _is_due_for_a_check(
        self, site: Site, request: Request, twin: Visit, rules: list[Rule]
    ) -> bool:
        lesson, spelling = self._lessons[site], analyze(request.url)
        differing = differences(spelling.traits, twin.spelling.traits)
        is_due = False
        for rule in rules:
            tally = site.ledger.tallies.get(rule)
            # A section or a value that the evidence does not cover is where a rule would fail.
            is_open = tally is not None and not site.ledger.is_usual(rule)
            novelties = {spelling.section} - tally.sections if tally and is_open else set()
            if tally and rule.takes_any_value and len(tally.values) < _FEW_VALUES:
                novelties |= {
                    v for t in differing for v in spelling.traits.get(t, ())
                } - tally.values
            unchecked = {(rule, novelty) for novelty in novelties} - lesson.checked_novelties
            if unchecked and len(lesson.checked_novelties) < 1000:
                lesson.checked_novelties |= unchecked
                is_due = True
            lesson.since_check[rule] += 1
            gap = min(_FIRST_GAP + 4 * lesson.checks[rule], _LONGEST_GAP)
            is_due |= lesson.since_check[rule] > gap
        for rule in rules if is_due else ():
            lesson.since_check[rule] = 0
            lesson.checks[rule] += 1
        return is_due
