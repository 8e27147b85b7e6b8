"""Finding for each item of the plain crawl the one that stands for it in the other."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any
from urllib.parse import unquote

from ...core.output.fields import LinkFields
from ...core.settings import Config
from ...core.urls.keys import key_of
from ...core.urls.stored import Kind, kind_of
from ...core.urls.whatwg import PADDING, WEB_PREFIXES
from .records import Crawl, Item

Pair = tuple[Item, Item]


def leaves(value: Any, field: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each value in an item, with the name of the innermost field that holds it."""
    if isinstance(value, dict):
        for name in sorted(value):
            yield from leaves(value[name], name)
    elif isinstance(value, list):
        for entry in value:
            yield from leaves(entry, field)
    else:
        yield field, value


def end_of(link: str) -> str:
    """Return the part of a link that no way of resolving it changes."""
    path, _, query = unquote(link.strip(PADDING)).partition("#")[0].partition("?")
    return f"{path.rstrip('/').rpartition('/')[2]}?{query}"


class Matching:
    """Pairs the items of the two crawls, and has those that are left over."""

    def __init__(
        self, plain: Crawl, plugin: Crawl, config: Config, ignored: Iterable[str] = ()
    ) -> None:
        self._domains = config.domains
        self._link_fields = LinkFields(config.item_fields, config.excluded_item_fields)
        self.pairs: list[Pair] = []
        #: The fields that differ from run to run, such as the time.
        self._unsteady = set(ignored)
        self._plain, self._plugin = plain.items, plugin.items

        self._unsteady |= self._mostly_differing()
        self._pair_by(lambda item: (item.answer, self._likeness(item)))
        # A spider that skips what it has had may take an item from another page.
        self._pair_by(self._likeness)
        self._add_pairs(self._most_alike())

        arrived = [before for before, after in self.pairs if not after.failure]
        arrived += [item for item in plugin.items if not item.failure]
        had = set(map(self._identity, arrived))
        missed = [before._replace(failure=after.failure) for before, after in self._failing_pairs()]
        # A page that was not fetched a second time would only have repeated its items.
        repeats = (item for item in self._plain if item.answer not in plugin.answers)
        self.spared = [item for item in repeats if self._identity(item) in had and not item.failure]
        is_spared = set(map(id, self.spared))
        missed += [item for item in self._plain if not item.failure and id(item) not in is_spared]
        #: Each with the failure that it had with the plugin, if it got that far.
        self.lost = missed

    def _failing_pairs(self) -> Iterator[Pair]:
        """Of two equal items, a pipeline may keep one in this run and the other in that."""
        passed = Counter(self._likeness(after) for _, after in self.pairs if not after.failure)
        passed.update(self._likeness(item) for item in self._plugin if not item.failure)
        passed.subtract(self._likeness(b) for b, a in self.pairs if not (b.failure or a.failure))
        for before, after in self.pairs:
            if after.failure and not before.failure:
                passed[self._likeness(before)] -= 1
                if passed[self._likeness(before)] < 0:
                    yield before, after

    def _pair_by(self, key: Callable[[Item], Hashable]) -> None:
        waiting = _grouped(reversed(self._plugin), key)
        self._add_pairs(
            (item, others.pop()) for item in self._plain if (others := waiting.get(key(item)))
        )

    def _add_pairs(self, pairs: Iterable[Pair]) -> None:
        new = list(pairs)
        self.pairs += new
        paired = {id(item) for pair in new for item in pair}
        self._plain = [item for item in self._plain if id(item) not in paired]
        self._plugin = [item for item in self._plugin if id(item) not in paired]

    def _most_alike(self) -> Iterator[Pair]:
        """Pair what is left of the items that came from one answer."""
        theirs = _grouped(self._plugin, lambda item: item.answer)
        for answer, own in _grouped(self._plain, lambda item: item.answer).items():
            others = theirs.get(answer, [])
            if len(own) == len(others):
                yield from zip(own, others, strict=True)
                continue
            fewer, more = sorted((own, others), key=len)
            candidates = [(set(self._likeness(item)), item) for item in more]
            for item in fewer:
                values = set(self._likeness(item))
                shared = [len(values & other) for other, _ in candidates]
                closest = candidates.pop(shared.index(max(shared)))[1]
                yield (item, closest) if fewer is own else (closest, item)

    def _mostly_differing(self) -> set[str]:
        """Return the fields in which the same answers gave the two crawls mostly other values."""
        answers = {item.answer for item in self._plain} & {item.answer for item in self._plugin}
        before: dict[str, Counter[str]] = defaultdict(Counter)
        after: dict[str, Counter[str]] = defaultdict(Counter)
        for items, values in ((self._plain, before), (self._plugin, after)):
            for item in items:
                for field, value in self._likeness(item) if item.answer in answers else ():
                    values[field][value] += 1
        return {
            field
            for field, values in before.items()
            if (values & after[field]).total() < min(values.total(), after[field].total()) / 2
        }

    def _likeness(self, item: Item) -> tuple[tuple[str, str], ...]:
        """Return what the plugin leaves of an item as it is."""
        found = []
        for field, value in leaves(item.fields):
            if field in self._unsteady or value is None:
                continue
            is_link = isinstance(value, str) and (
                field in self._link_fields or value.startswith(WEB_PREFIXES)
            )
            if not is_link:
                found.append((field, repr(value)))
            elif kind_of(value) is not Kind.JUNK:
                found.append((field, end_of(value)))
        return tuple(found)

    def _identity(self, item: Item) -> tuple[tuple[str, str], ...]:
        """Return what an item has in common with one from another spelling of its page."""
        if item.identity:
            return (("", item.identity),)
        values = [(f, v) for f, v in leaves(item.fields) if f not in self._unsteady]
        return tuple((field, self._merged(value)) for field, value in values)

    def _merged(self, value: Any) -> str:
        is_url = isinstance(value, str) and value.startswith(WEB_PREFIXES)
        return key_of(value, self._domains.for_url(value)) if is_url else repr(value)


def _grouped(items: Iterable[Item], key: Callable[[Item], Hashable]) -> dict[Any, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups
