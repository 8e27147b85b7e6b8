"""What the plugin loses, gains and changes, judged from the records of the two crawls."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from ...output.breakage import glued_urls, undoing_setting
from ...output.fields import Change
from ...settings import Config
from ...urls.whatwg import WEB_PREFIXES
from .matching import Matching, Pair, end_of, leaves
from .records import Crawl, Page
from .sources import Mention, mentions

#: The kinds of change that the spider's or a pipeline's own code takes part in.
DERIVED = "changed by your code, which has read a changed field"
JOINED, GLUED = "joined as a browser does", "given a prefix twice"
# A date, a time of day, seconds since 1970, a UUID or a random fraction.
_CHANCE = re.compile(r"\d{4}[-/]\d\d|\d:\d\d|\A\d{10,}|[0-9a-f]{8}-[0-9a-f]{4}-|\d\.\d{5,}")


class Findings:
    def __init__(self, plain: Crawl, plugin: Crawl, config: Config) -> None:
        assert plain.plan
        self.plain, self.plugin, self.config, self.plan = plain, plugin, config, plain.plan
        self.gained_pages = _pages_not_in(plugin, plain)
        self.lost_pages = _pages_not_in(plain, plugin)
        #: Pruning leaves pages out on purpose, while one that a flag has merged is lost.
        self.pruned_pages: list[Page] = []
        if plugin.stats.get("linknorm/pruning/skipped"):
            merged = {page.merged for page in plugin.pages.values()}
            self.pruned_pages = [page for page in self.lost_pages if page.merged not in merged]
            self.lost_pages = [page for page in self.lost_pages if page.merged in merged]
        their_urls = set(plugin.files.values())
        self.lost_files = [
            url
            for content, url in plain.files.items()
            if content not in plugin.files and url not in their_urls
        ]
        matching = Matching(plain, plugin, config)
        self.lost_items, self.spared_items = matching.lost, matching.spared
        self.failures = [text for at, text in plugin.failures.items() if at not in plain.failures]
        errors = {item.failure for item in matching.lost if item.has_error}
        if not any(item.has_error for item in plain.items):
            errors |= {item.failure for item in plugin.items if item.has_error}
        self.failures += (f"A pipeline: {error}" for error in errors)
        crashes = (error for answer, error in plugin.crashes.items() if answer not in plain.crashes)
        self.failures += {f"A callback: {error}" for error in crashes}

        #: By field and kind.
        self.changes: dict[str, dict[str, list[Change]]] = defaultdict(lambda: defaultdict(list))
        for change in plugin.changes:
            self.changes[change.field][change.kind].append(change)
        self._changed_fields = set(self.changes)
        self._made = {change.new: change for change in plugin.changes if change.new}
        #: The fields that are at the root of a URL with two beginnings.
        self.glued: set[str] = set()
        #: The fields that the user's code seems to have made other values from.
        self.sources: set[str] = set()
        for pair in matching.pairs:
            for change in self._indirect_changes(pair):
                self.changes[change.field][change.kind].append(change)
        self.mentions: dict[str, list[Mention]] = {
            field: mentions(field, self.plan) for field in self.changes
        }

    @property
    def has_harm(self) -> bool:
        losses = (self.lost_pages, self.lost_items, self.lost_files)
        return any(losses) or bool(self.failures or self.glued)

    def setting_for(self, fields: Iterable[str]) -> str:
        """Return the setting that leaves these fields alone."""
        names = set(fields)
        return undoing_setting((c for c in self.plugin.changes if c.field in names), self.config)

    def _indirect_changes(self, pair: Pair) -> Iterator[Change]:
        before, after = (_values(item.fields) for item in pair)
        changed = {name for name in self._changed_fields if before.get(name) != after.get(name)}
        for field, values in after.items():
            if len(values) != len(before.get(field, ())):
                continue
            for old, new in zip(before[field], values, strict=True):
                if old == new or new in self._made or (field in changed and new == "None"):
                    continue
                if roots := [self._made[url] for url in glued_urls(new) if url in self._made]:
                    self.glued.add(roots[0].field)
                    yield Change(field, old, new, GLUED)
                elif _is_joined_differently(old, new):
                    yield Change(field, old, new, JOINED)
                elif changed and pair[1].is_handled and not all(map(_CHANCE.search, (old, new))):
                    self.sources |= changed
                    yield Change(field, old, new, DERIVED)


def _pages_not_in(crawl: Crawl, other: Crawl) -> list[Page]:
    """A flag may skip a URL, as long as the spelling that was fetched has the same content."""
    theirs = {(page.merged, page.content) for page in other.pages.values()}
    return [
        page
        for page in crawl.pages.values()
        if page.name not in other.pages and (page.merged, page.content) not in theirs
    ]


def _values(fields: object) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for field, value in leaves(fields):
        found.setdefault(field, []).append(str(value))
    return found


def _is_joined_differently(old: str, new: str) -> bool:
    are_urls = old.startswith(WEB_PREFIXES) and new.startswith(WEB_PREFIXES)
    # Which of its links a page is fetched by, and so its fragment, depends on the crawl's order.
    is_other_url = old.partition("#")[0] != new.partition("#")[0]
    return are_urls and is_other_url and end_of(old) == end_of(new)
