"""Finding where a page only repeats its own URL."""

import re
from collections.abc import Hashable, Iterable
from urllib.parse import unquote_plus

from ...watch.spelling import differences, is_param, pool_of, spelling_of
from ...watch.values import OWN_URL
from .reading import DATA, LINK, TEXT, Block


class OwnUrl:
    """The URL of one page of a pair, and what sets it apart from the other's."""

    def __init__(self, url: str, other_url: str, links: Iterable[str] = ()) -> None:
        self._own = own = spelling_of(url)
        self._differing = differences(own.traits, spelling_of(other_url).traits)
        params = filter(is_param, self._differing)
        self._params = {(name, value) for name in params for value in own.traits.get(name, ())}
        self._fields = {f"{name[1:]}={value}" for name, value in self._params}
        self._path = unquote_plus(own.path)
        self._names = self._names_of_linked_pages(links) if len(_filled_params(url)) > 1 else []

    def is_written_as(self, text: str) -> bool:
        """Whether *text* is this URL, with or without its origin, or is a part of its query."""
        text = unquote_plus(text).partition("#")[0]
        head, _, query = text.partition("?")
        if head.startswith(("http://", "https://")):
            head = "/" + "".join(head.split("/", 3)[3:])
        if head == self._path:
            return True
        return not query and not self._fields.isdisjoint(head.replace(";", "&").split("&"))

    def masked(self, text: str) -> str:
        words = text.split(" ")
        if "/" in text:
            words = [OWN_URL if self.is_written_as(w.strip("\"'().,")) else w for w in words]
        return " ".join(words)

    def form(self, block: Block) -> Hashable:
        """Return what is left of a block without this URL."""
        if block.kind == LINK:
            return self.link_form(block.text)
        if block.kind == DATA:
            name, _, value = block.text.partition("=")
            return name, self.masked(value)
        text = self.masked(block.text)
        for pattern in self._names if block.kind == TEXT else ():
            text = pattern.sub(OWN_URL, text)
        return text

    def is_own_field(self, block: Block) -> bool:
        return block.kind == DATA and block.text in self._fields

    def link_form(self, url: str) -> Hashable:
        """Leave out what the link takes along from this URL, and a return address to it."""
        target, kept = spelling_of(url), set()
        family = OWN_URL if target.family == self._own.family else target.family
        for name, values in target.traits.items():
            is_passed_on = name in self._differing
            if pool_of(name) or (is_passed_on and not is_param(name)):
                continue
            own = self._own.traits.get(name, ()) if is_passed_on else ()
            kept |= {(name, v) for v in values if v not in own and not self._is_address(name, v)}
        return family, frozenset(kept)

    def _is_address(self, name: str, value: str) -> bool:
        return is_param(name) and self.is_written_as(value)

    def _names_of_linked_pages(self, links: Iterable[str]) -> list[re.Pattern[str]]:
        """Find the values of this URL that are all the query of another page which it links to.

        A form that is reached from many pages may well name the one that it leads back to.
        """
        queries = [_filled_params(link) for link in links] if self._params else []
        return [
            re.compile(r"\b" + r"\W+".join(map(re.escape, re.findall(r"\w+", value))) + r"\b")
            for name, value in self._params
            if any(map(str.isalpha, value)) and {(name, value)} in queries
        ]


def _filled_params(url: str) -> set[tuple[str, str]]:
    traits = spelling_of(url).traits
    return {(name, value) for name in filter(is_param, traits) for value in traits[name] if value}
