"""The advice file: flags to paste, the evidence on each rule, and where fetches were wasted."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Any

from ..urls.domains import Domains, inherited_flags, is_domain
from ..urls.flags import MERGING_FLAGS, NO_FLAGS, Flags, as_written
from ..urls.keys import key_of
from ..urls.masking import as_text, mask_passwords
from .ledger import FOR_ADVICE, MIN_PAGES, Tally
from .pairs import Pair
from .rulebook import Rulebook
from .rules import ANYWHERE, SCOPED, SEMICOLON, SYNONYM, Rule, with_rules
from .site import Site
from .traits import SWITCHES, analyze, differences, is_param
from .visit import Visit

FORMAT = 1
ADVISED, RULED_OUT, UNKNOWN = "advised", "ruled out", "not enough evidence"
_MAX_NARROW_ROWS = 10
_MAX_SHAPES = 20
_MAX_PATHS_OF_A_QUERY = 3

Row = dict[str, Any]


def advised_domains(current: Domains, books: dict[Site, Rulebook]) -> dict[str, dict[str, Any]]:
    """Return the flags in force, plus the advised ones, less those that lose pages."""
    wanted: dict[str, Flags] = {}
    for site, book in books.items():
        rules = [*book.rules, *[Rule(SEMICOLON)] * book.flags.split_on_semicolon]
        for host in filter(is_domain, site.hosts):
            flags = current.for_host(host)
            for pair in site.losses():
                flags = _parting(flags, pair.urls)
            wanted[host] = with_rules(flags, rules)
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


def _parting(flags: Flags, urls: tuple[str, str]) -> Flags:
    """Return *flags* with as little taken away as keeps two URLs apart."""

    def merges(changed: Flags) -> bool:
        return key_of(urls[0], changed) == key_of(urls[1], changed)

    def without(name: str, value: Any) -> Iterator[Any]:
        if name == "keep_only_params":
            differing = differences(analyze(urls[0]).traits, analyze(urls[1]).traits)
            yield tuple(sorted({*value, *(t[1:] for t in differing if is_param(t))}))
        elif isinstance(value, tuple):
            yield from (tuple(e for e in value if e != entry) for entry in value)
        yield getattr(NO_FLAGS, name)

    in_use = [name for name in reversed(MERGING_FLAGS) if getattr(flags, name)]
    options = (replace(flags, **{n: v}) for n in in_use for v in without(n, getattr(flags, n)))
    if not merges(flags):
        return flags
    bare = replace(flags, **{name: getattr(NO_FLAGS, name) for name in in_use})
    return next((option for option in options if not merges(option)), bare)


def evidence_rows(site: Site, book: Rulebook) -> Iterator[Row]:
    tallies = site.ledger.tallies
    # Of the many scopes and values of one parameter, the most promising stands for all.
    narrow: dict[str, Rule] = {}
    for rule in sorted(tallies, key=lambda rule: (-tallies[rule].pairs, len(rule.detail), rule)):
        is_hopeless = tallies[rule].refutations and rule.flag in (SCOPED, SYNONYM)
        if not (rule.is_broad or is_hopeless or tallies[rule].pairs < MIN_PAGES):
            subject = rule.entry.partition("=")[0]
            if subject not in narrow and rule not in book.rules and not book.covers(rule):
                narrow[subject] = rule
    others = list(narrow.values())[:_MAX_NARROW_ROWS]
    broad = sorted(rule for rule in tallies if rule.is_broad)
    for rule in dict.fromkeys([*map(Rule, SWITCHES), *broad, *book.rules, *others]):
        yield _row(site, book, rule, tallies.get(rule, Tally()))


def _row(site: Site, book: Rulebook, rule: Rule, tally: Tally) -> Row:
    against = [tally.stranded] if tally.stranded else tally.counter_examples
    missing = site.ledger.shortfall(rule, FOR_ADVICE) if rule in site.ledger.tallies else "pairs"
    slight = [pair for pair in tally.doubts if pair.is_slight]
    verdict = RULED_OUT if against else UNKNOWN if missing else ADVISED
    saved = book.rules.get(rule)
    return {
        "host": min(site.hosts, key=len),
        "flag": rule.flag,
        "param": rule.entry or None if rule.flag == ANYWHERE else None,
        "verdict": verdict,
        "pairs_for": tally.pairs,
        "pairs_against": tally.refutations + len(tally.doubts) - len(slight) + bool(tally.stranded),
        "pairs_unclear": tally.unclear + len(slight),
        "pairs_with_one_canonical": tally.with_one_canonical,
        "distinct_pages": len(site.ledger.pages(tally)),
        "fetches_saved": tally.pairs if saved is None or site.has_forgotten else saved,
        "examples_for": [list(map(mask_passwords, urls)) for urls in list(tally.examples)[:3]],
        "examples_against": [list(map(mask_passwords, pair.urls)) for pair in against[:3]],
        "rule": rule.written(),
        "difference": next((difference(site, pair) for pair in against + slight), None),
        "missing": missing if verdict == UNKNOWN else None,
    }


def difference(site: Site, pair: Pair) -> Row:
    change = pair.first_difference(site.noise)
    kind = change.role.name.lower().replace("_", " ") if change.role else change.slot.strip(": ")
    return {
        "urls": list(map(mask_passwords, pair.urls)),
        "kind": kind,
        "texts": [as_text(change.one, 300), as_text(change.other, 300)],
    }


def waste_rows(site: Site, book: Rulebook) -> list[Row]:
    """Rank the shapes of URL by the fetches that brought a page which the crawl had anyway."""
    visits = [visit for visit in site.visits.values() if not visit.is_probe]
    plainest: dict[Visit, Visit] = {}
    repeats: list[tuple[Visit, Visit]] = []
    for visit in visits:
        if twin := book.twin_of(visit.url):
            visit.join(twin)
    for visit in sorted(visits, key=lambda visit: (len(visit.spelling.traits), len(visit.url))):
        if plainest.setdefault(visit.page, visit) is not visit:
            repeats.append((visit, plainest[visit.page]))
    paths = Counter(shape.partition("?")[2] for shape in {v.spelling.shape for v, _ in repeats})
    fetches: Counter[str] = Counter()
    pages: dict[str, set[Visit]] = defaultdict(set)
    examples: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for visit, page in repeats:
        path, question_mark, names = visit.spelling.shape.partition("?")
        if paths[names] > _MAX_PATHS_OF_A_QUERY:
            path = "/*/" if path.endswith("/") and not names else "/*"
        shape = path + question_mark + names
        fetches[shape] += 1
        pages[shape].add(page)
        twin = page if book.merges((visit.url, page.url)) else book.twin_of(visit.url) or page
        examples[shape].append((visit.url, twin.url))
    return [
        {
            "host": min(site.hosts, key=len),
            "shape": as_text(shape),
            "fetches": count,
            "pages": len(pages[shape]),
            "rules": [rule.written() for rule in _causes(book, examples[shape])],
        }
        for shape, count in fetches.most_common(_MAX_SHAPES)
    ]


def _causes(book: Rulebook, examples: list[tuple[str, str]]) -> list[Rule]:
    sample = examples[:: len(examples) // 8 + 1]
    return sorted({rule for urls in sample if book.merges(urls) for rule in book.causes(urls)})
