"""The advice file: the flags to use, and the evidence on each rule."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from ...core.urls.domains import Domains, inherited_flags, is_domain
from ...core.urls.flags import Flags, as_written
from ...core.urls.masking import as_text, masked, masked_value
from ...watch.spelling import SWITCHES
from ..evidence.site import Site
from ..evidence.tallies import Pair, Tally
from ..rules.proposals import ANYWHERE, SCOPED, SEMICOLON, Rule, with_rules
from ..rules.rulebook import Rulebook
from ..rules.trust import MIN_PAGES

FORMAT = 1
ADVISED, RULED_OUT, UNKNOWN = "advised", "ruled out", "not enough evidence"
_MAX_NARROW_ROWS = 10
_SHORTEST_SECRET = 6

Row = dict[str, Any]


def advised_domains(current: Domains, books: dict[Site, Rulebook]) -> dict[str, dict[str, Any]]:
    """Return the flags in force, plus the advised ones."""
    wanted: dict[str, Flags] = {}
    for site, book in books.items():
        rules = [*book.rules, *[Rule(SEMICOLON)] * book.flags.split_on_semicolon]
        for host in filter(is_domain, site.hosts):
            wanted[host] = with_rules(current.for_host(host), rules)
    table = {domain: dict(flags) for domain, flags in current.entries.items()}
    # Parents first, so that each host can take back what it would inherit without evidence.
    for host in sorted(wanted, key=lambda name: (name.count("."), name)):
        for flag, value in asdict(Flags(**inherited_flags(table, host))).items():
            if getattr(wanted[host], flag) != value:
                table.setdefault(host, {})[flag] = getattr(wanted[host], flag)
    return {
        domain: {flag: as_written(flag, value) for flag, value in flags.items()}
        for domain, flags in table.items()
    }


def evidence_rows(site: Site, book: Rulebook) -> Iterator[Row]:
    tallies = site.tallies.by_rule
    # Of the many scopes and values of one parameter, the most promising stands for all.
    narrow: dict[str, Rule] = {}
    for rule in sorted(tallies, key=lambda rule: (-tallies[rule].pairs, len(rule.detail), rule)):
        tally = tallies[rule]
        is_hopeless = tally.refutations and rule.flag == SCOPED
        if rule.is_broad or is_hopeless or tally.pairs + len(tally.doubts) < MIN_PAGES:
            continue
        if rule not in book.rules and not book.covers(rule):
            narrow.setdefault(rule.param, rule)
    others = list(narrow.values())[:_MAX_NARROW_ROWS]
    broad = sorted(rule for rule in tallies if rule.is_broad)
    for rule in dict.fromkeys([*map(Rule, SWITCHES), *broad, *book.rules, *others]):
        yield _row(site, book, rule, tallies.get(rule, Tally()))


def _row(site: Site, book: Rulebook, rule: Rule, tally: Tally) -> Row:
    stranding = [book.stranding[rule]] if rule in book.stranding else []
    against = stranding + tally.counter_examples
    open_doubts = [pair for pair in tally.doubts if pair.awaits_second_fetch]
    missing = book.shortfall(rule)
    if not (missing or rule in book.rules or book.covers(rule)):
        missing = "a fetch that it would save"
    verdict = RULED_OUT if against else UNKNOWN if missing else ADVISED
    saved = book.rules.get(rule)
    return {
        "host": site.name,
        "flag": rule.flag,
        "param": rule.entry if rule.flag == ANYWHERE else None,
        "verdict": verdict,
        "pairs_for": tally.pairs,
        "pairs_against": tally.refutations - len(tally.against) + len(against),
        "pairs_unclear": tally.unclear + len(open_doubts),
        "pairs_with_one_canonical": tally.with_one_canonical,
        "distinct_pages": len(tally.pages),
        "fetches_saved": tally.pairs if saved is None or site.has_forgotten else saved,
        "examples_for": [list(map(masked, urls)) for urls in list(tally.examples)[:3]],
        "examples_against": [list(map(masked, pair.urls)) for pair in against[:3]],
        "rule": rule.written(),
        "difference": next((_difference(site, pair) for pair in against + open_doubts), None),
        "missing": missing if verdict == UNKNOWN else None,
        "not_covered": _not_covered(site, book, rule, tally) if verdict == ADVISED else None,
    }


def _difference(site: Site, pair: Pair) -> Row:
    found = pair.comparison.unexplained(site.tallies.noise)[0]
    texts = [as_text(_without_echoes(text, pair), 300) for text in (found.one, found.other)]
    return {"urls": list(map(masked, pair.urls)), "kind": found.kind, "texts": texts}


def _without_echoes(text: str, pair: Pair) -> str:
    """A page may show the secret that it was asked for with."""
    for fetch in (pair.one, pair.other):
        for name, values in fetch.spelling.traits.items():
            for value in (value for value in values if len(value) >= _SHORTEST_SECRET):
                text = text.replace(value, masked_value(name, value))
    return text


def _not_covered(site: Site, book: Rulebook, rule: Rule, tally: Tally) -> str:
    gaps = []
    if rule.takes_any_value:
        values = sorted(tally.values)
        examples = ", ".join(
            repr(as_text(masked_value(rule.param, value), 30)) for value in values[:3]
        )
        more = len(values) - 3
        gaps.append(f"other values than {examples}" + f" and {more} more" * (more > 0))
    untried = (f.url for f in site.fetches.values() if f.spelling.section not in tally.sections)
    if url := next(book.changed_by(rule, untried), None):
        gaps.append(f"URLs like {as_text(url)!r}, which it changes although they made no pair")
    return "; ".join([*gaps, "pages that this crawl did not fetch"])
