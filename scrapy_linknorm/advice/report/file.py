"""The advice file: flags to paste, the evidence on each rule, and where fetches were wasted."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Any

from ...core.urls.domains import Domains, inherited_flags, is_domain
from ...core.urls.flags import MERGING_FLAGS, NO_FLAGS, Flags, as_written
from ...core.urls.keys import key_of
from ...core.urls.masking import as_text, mask_passwords
from ...watch.spelling import SWITCHES, differences, is_param, spelling_of
from ..evidence.site import Site
from ..evidence.tallies import Pair, Tally
from ..pages.fetch import Fetch
from ..rules.proposals import ANYWHERE, SCOPED, SEMICOLON, Rule, with_rules
from ..rules.rulebook import Rulebook
from ..rules.trust import MIN_PAGES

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
            differing = differences(spelling_of(urls[0]).traits, spelling_of(urls[1]).traits)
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
        "examples_for": [list(map(mask_passwords, urls)) for urls in list(tally.examples)[:3]],
        "examples_against": [list(map(mask_passwords, pair.urls)) for pair in against[:3]],
        "rule": rule.written(),
        "difference": next((_difference(site, pair) for pair in against + open_doubts), None),
        "missing": missing if verdict == UNKNOWN else None,
        "not_covered": _not_covered(site, book, rule, tally) if verdict == ADVISED else None,
    }


def _difference(site: Site, pair: Pair) -> Row:
    found = pair.comparison.unexplained(site.tallies.noise)[0]
    texts = [as_text(found.one, 300), as_text(found.other, 300)]
    return {"urls": list(map(mask_passwords, pair.urls)), "kind": found.kind, "texts": texts}


def _not_covered(site: Site, book: Rulebook, rule: Rule, tally: Tally) -> str:
    gaps = []
    if rule.takes_any_value:
        values = sorted(tally.values)
        examples = ", ".join(repr(as_text(value, 30)) for value in values[:3])
        more = len(values) - 3
        gaps.append(f"other values than {examples}" + f" and {more} more" * (more > 0))
    untried = (f.url for f in site.fetches.values() if f.spelling.section not in tally.sections)
    if url := next(book.changed_by(rule, untried), None):
        gaps.append(f"URLs like {as_text(url)!r}, which it changes although they made no pair")
    return "; ".join([*gaps, "pages that this crawl did not fetch"])


def waste_rows(site: Site, book: Rulebook) -> list[Row]:
    """Rank the shapes of URL by the fetches that brought a page which the crawl had anyway."""
    fetches = [fetch for fetch in site.fetches.values() if not fetch.is_probe]
    plainest: dict[Fetch, Fetch] = {}
    repeats: list[tuple[Fetch, Fetch]] = []
    for fetch in fetches:
        if twin := book.twin_of(fetch.url):
            fetch.join(twin)
    for fetch in sorted(fetches, key=lambda fetch: (len(fetch.spelling.traits), len(fetch.url))):
        if plainest.setdefault(fetch.page, fetch) is not fetch:
            repeats.append((fetch, plainest[fetch.page]))
    paths = Counter(shape.partition("?")[2] for shape in {f.spelling.shape for f, _ in repeats})
    counts: Counter[str] = Counter()
    pages: dict[str, set[Fetch]] = defaultdict(set)
    examples: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for fetch, page in repeats:
        path, question_mark, names = fetch.spelling.shape.partition("?")
        if paths[names] > _MAX_PATHS_OF_A_QUERY:
            path = "/*/" if path.endswith("/") and not names else "/*"
        shape = path + question_mark + names
        counts[shape] += 1
        pages[shape].add(page)
        twin = page if book.merges((fetch.url, page.url)) else book.twin_of(fetch.url) or page
        examples[shape].append((fetch.url, twin.url))
    return [
        {
            "host": site.name,
            "shape": as_text(shape),
            "fetches": count,
            "pages": len(pages[shape]),
            "rules": [rule.written() for rule in _causes(book, examples[shape])],
        }
        for shape, count in counts.most_common(_MAX_SHAPES)
    ]


def _causes(book: Rulebook, examples: list[tuple[str, str]]) -> list[Rule]:
    sample = examples[:: len(examples) // 8 + 1]
    return sorted({rule for urls in sample if book.merges(urls) for rule in book.causes(urls)})
