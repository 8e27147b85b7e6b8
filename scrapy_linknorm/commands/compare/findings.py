"""What the plugin loses, gains and changes, judged from the records of the two crawls."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

from ...core.output.breakage import glued_urls, undoing_setting
from ...core.output.fields import Change
from ...core.settings import Config
from ...core.urls.keys import key_of
from .matching import Matching, Pair, end_of, leaves
from .records import Crawl, Item, Page
from .sources import Mention, mentions

#: The kinds of change that the spider's or a pipeline's own code takes part in.
DERIVED = "changed by your code, which has read a changed field"
GLUED = "given a prefix twice"
_FLAGS_FOR_THE_BASE = ("ignore_base", "json_base_url", "page_url_param")
_ABSOLUTE = re.compile(r"\s*(?:https?|ftp|s3)://.*", re.IGNORECASE | re.DOTALL)
# A date, a time of day, seconds since 1970, a UUID or a random fraction.
_CHANCE = re.compile(r"\d{4}[-/]\d\d|\d:\d\d|\A\d{10,}|[0-9a-f]{8}-[0-9a-f]{4}-|\d\.\d{5,}")


class LostUrl(NamedTuple):
    """An absolute URL in an item of the plain crawl, which is something else with the plugin."""

    field: str
    old: str
    new: str | None
    #: Whether the new value is one that the plugin has written.
    is_by_the_plugin: bool
    #: The link fields that the plugin would have to leave alone, or else what to do.
    fields: set[str]
    remedy: str = ""


class Findings:
    """The differences between the two crawls."""

    def __init__(
        self, plain: Crawl, plugin: Crawl, config: Config, ignored: Collection[str]
    ) -> None:
        assert plain.plan
        self.plain, self.plugin, self.config, self.plan = plain, plugin, config, plain.plan
        self._ignored = set(ignored)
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
        matching = Matching(plain, plugin, config, ignored)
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
        self._fields_by_end: dict[str, set[str]] = defaultdict(set)
        for change in plugin.changes:
            self._note(change)
            self._fields_by_end[end_of(change.old)].add(change.field)
        self._changed_fields = set(self.changes)
        self._made = {change.new: change for change in plugin.changes if change.new}
        #: The fields that are at the root of a URL with two beginnings.
        self.glued: set[str] = set()
        #: The fields that the user's code seems to have made other values from.
        self.sources: set[str] = set()
        self.lost_urls: list[LostUrl] = []
        self.flags_for_the_base = sorted(config.domains.in_use & set(_FLAGS_FOR_THE_BASE))
        self._plain_pages = {self._key(page.url) for page in plain.pages.values()}
        for pair in matching.pairs:
            if not pair[1].failure:
                self._compare_values(pair)
        self.mentions: dict[str, list[Mention]] = {
            field: mentions(field, self.plan) for field in self.changes
        }

    @property
    def has_harm(self) -> bool:
        losses = (self.lost_pages, self.lost_items, self.lost_files, self.lost_urls)
        return any(losses) or bool(self.failures or self.glued)

    def excuse(self, fields: set[str]) -> None:
        """These fields differ between any two crawls."""
        self.lost_urls = [u for u in self.lost_urls if u.is_by_the_plugin or u.field not in fields]

    def setting_for(self, fields: Iterable[str]) -> str:
        """Return the setting that leaves these fields alone."""
        names = set(fields)
        return undoing_setting((c for c in self.plugin.changes if c.field in names), self.config)

    def _compare_values(self, pair: Pair) -> None:
        before, after = (_values(item.fields) for item in pair)
        changed = {name for name in self._changed_fields if before.get(name) != after.get(name)}
        for field in sorted(before.keys() - self._ignored):
            for old, new in _differences(before[field], after.get(field, [])):
                if _is_absolute(old):
                    if not self._differs_by_chance(old, new):
                        self._note_lost_url(field, old, new, changed, pair[1])
                elif new is None or new in self._made:
                    continue
                elif root := self._root_of(new):
                    self.glued.add(root.field)
                    self._note(Change(field, old, new, GLUED))
                elif changed and pair[1].is_handled and not all(map(_CHANCE.search, (old, new))):
                    self.sources |= changed
                    self._note(Change(field, old, new, DERIVED))

    def _differs_by_chance(self, old: str, new: str | None) -> bool:
        """Whether two plain crawls could have given these two values just as well."""
        if new is None:
            return False
        if new in self._made and self._made[new].old == old:
            return False
        if self._key(old) == self._key(new):
            return True
        if new in self._made or self._root_of(new) or end_of(old) == end_of(new):
            return False
        # Such as the first page that linked to the item's, which depends on the crawl's order.
        return {self._key(old), self._key(new)} <= self._plain_pages

    def _note_lost_url(
        self, field: str, old: str, new: str | None, changed: set[str], item: Item
    ) -> None:
        """The plain crawl has the absolute URL *old*, and the other has not."""
        made = self._made.get(new or "")
        root = self._root_of(new or "")
        if root:
            self.glued.add(root.field)
            self._note(Change(field, old, new, GLUED))
            return
        fields, remedy = set(), ""
        if new and old.startswith("http:") and self._key(f"https{old[4:]}") == self._key(new):
            remedy = "Take the flag force_https out of LINKNORM_DOMAINS"
        elif made:
            # Either the plugin has edited it, or your code has joined it to a base of its own.
            fields = {made.field}
        elif not (item.is_handled and (fields := self._fields_behind(old, item, changed))):
            remedy = self._remedy_for_a_join()
        self.lost_urls.append(LostUrl(field, old, new, made is not None, fields, remedy))

    def _fields_behind(self, url: str, item: Item, changed: set[str]) -> set[str]:
        """Return the changed fields of which the user's code may have made *url*."""
        # That code may also have left the field out of the item.
        fields = changed | (self._changed_fields - _values(item.fields).keys())
        return fields & self._fields_by_end[end_of(url)] or fields

    def _remedy_for_a_join(self) -> str:
        opt_out = 'meta={"linknorm": False} on the request for the page with that link'
        flags = " or ".join(self.flags_for_the_base)
        return f"Correct the flag {flags}, or set {opt_out}" if flags else f"Set {opt_out}"

    def _root_of(self, value: str) -> Change | None:
        """Return the change that has made a URL before which *value* has a prefix."""
        return next((self._made[url] for url in glued_urls(value) if url in self._made), None)

    def _key(self, url: str) -> str:
        return key_of(url, self.config.domains.for_url(url))

    def _note(self, change: Change) -> None:
        self.changes[change.field][change.kind].append(change)


def _pages_not_in(crawl: Crawl, other: Crawl) -> list[Page]:
    """A flag may skip a URL, as long as the spelling that was fetched has the same content."""
    theirs = {(page.merged, page.content) for page in other.pages.values()}
    return [
        page
        for page in crawl.pages.values()
        if page.name not in other.pages and (page.merged, page.content) not in theirs
    ]


def _values(fields: object) -> dict[str, list[str | None]]:
    found: dict[str, list[str | None]] = {}
    for field, value in leaves(fields):
        found.setdefault(field, []).append(None if value is None else str(value))
    return found


def _differences(before: list[str | None], after: list[str | None]) -> list[tuple[str, str | None]]:
    """Pair each value that is gone with the one in its place, or with None."""
    gone, came = Counter(before) - Counter(after), Counter(after) - Counter(before)
    if len(before) == len(after):
        pairs = zip(before, after, strict=True)
        return [(old, new) for old, new in pairs if old is not None and gone[old] and old != new]
    by_end = {end_of(new): new for new in came if new}
    return [(old, by_end.get(end_of(old))) for old in gone if old and _is_absolute(old)]


def _is_absolute(value: str) -> bool:
    return bool(_ABSOLUTE.fullmatch(value))
