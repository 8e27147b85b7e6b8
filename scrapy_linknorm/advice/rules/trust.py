"""Whether the evidence on a rule is enough."""

import re
from typing import NamedTuple

from ...watch.spelling import SESSION, TRACKING, pool_of
from ..evidence.tallies import Tallies, Tally
from .proposals import ANYWHERE, DEFAULT, PREFIX, REPEATS, SCOPED, Rule

MIN_PAGES = 4
#: For a rule that rests on a single page.
MIN_VALUES_OF_ONE_PAGE = 12
_PAIRS_FOR_EACH_UNCLEAR = 3
_PAIRS_TO_CONFIRM = 3
_FIRST_PAGE = re.compile(r"(?:p|pg|.*pag.*|seite)=[01]|(?:offset|start)=0", re.IGNORECASE)


class Standard(NamedTuple):
    """How many agreeing pairs a rule needs."""

    broad: int
    narrow: int


#: Advice has seen the whole crawl, and a person reads it. Learning acts on a part.
FOR_ADVICE = Standard(MIN_PAGES, 8)
FOR_LEARNING = Standard(16, 16)


def shortfall(rule: Rule, tallies: Tallies, standard: Standard, is_known: bool) -> str | None:
    """Say what *rule* still needs, or return None. It *is_known* if an earlier crawl learned it."""
    tally = tallies.by_rule.get(rule)
    if tally is None:
        return "pairs"
    if not tally.is_clean:
        return "a second fetch, to tell noise from content"
    if _PAIRS_FOR_EACH_UNCLEAR * tally.unclear > tally.pairs:
        return f"{_PAIRS_FOR_EACH_UNCLEAR} clear pairs for each one that failed"
    if doubt := coincidence(rule, tallies):
        return doubt
    if _rests_on_one_page(rule, tally) or (is_known and tally.pairs >= _PAIRS_TO_CONFIRM):
        return None
    if len(tally.pages) < MIN_PAGES:
        return f"agreeing pairs on {MIN_PAGES - len(tally.pages)} more page(s)"
    needed = standard.narrow if rule.flag in (SCOPED, PREFIX) else standard.broad
    # Under such a switch each page has one other spelling, however many pairs that makes.
    has_one_spelling = not rule.entry and rule.flag not in (TRACKING, SESSION, REPEATS)
    pairs = len(tally.pages) if has_one_spelling else tally.pairs
    if pairs < needed and not is_usual(rule):
        return f"{needed - pairs} more agreeing pair(s)"
    return None


def is_usual(rule: Rule) -> bool:
    """Nearly all sites ignore repeats, empty values and the number of the first page."""
    is_neutral = rule.entry.endswith("=") or bool(_FIRST_PAGE.fullmatch(rule.entry))
    return rule.flag == REPEATS or (rule.flag == DEFAULT and is_neutral)


def coincidence(rule: Rule, tallies: Tallies) -> str | None:
    """Say why the pairs may agree only with today's data, as under a filter that all rows pass."""
    if rule.flag not in (ANYWHERE, SCOPED, DEFAULT) or is_usual(rule) or pool_of(f"?{rule.param}"):
        return None
    anywhere = tallies.by_rule.get(Rule(ANYWHERE, rule.param), Tally())
    differing = anywhere.refutations + len(anywhere.doubts)
    # A parameter that selects pages changes their heading, which would show in any pair.
    if differing > 2 * anywhere.other_headings:
        return "a site on which this parameter does not filter or order rows"
    tally = tallies.by_rule.get(rule, Tally())
    if rule.takes_any_value and len(tally.values) < 2:
        return "pairs with a second value"
    # A number is most often an id, which may stand for all the rows of one page.
    if _are_numbers(tally.values) and all(len(values) < 2 for values in tally.pages.values()):
        return "a page that is the same under two different numbers"
    return None


def _rests_on_one_page(rule: Rule, tally: Tally) -> bool:
    """Many numbers that give one page are ids that do not exist, or a list's empty end."""
    if rule.flag != SCOPED or rule.detail.endswith("*") or _are_numbers(tally.values):
        return False
    return any(len(values) >= MIN_VALUES_OF_ONE_PAGE for values in tally.pages.values())


def _are_numbers(values: set[str]) -> bool:
    return bool(values) and all(map(str.isdigit, values))
