"""The hrefs of one page, for those who listen to every link."""

from collections import deque


class Hrefs:
    """Knows which href each URL of a page came from, and which were never used."""

    def __init__(self) -> None:
        self._offered: dict[str, deque[object]] = {}
        self._noted: dict[str, object] = {}
        self._used: set[str] = set()

    def offer(self, url: str, href: object) -> None:
        self._offered.setdefault(url, deque()).append(href)

    def note(self, url: str, href: object) -> None:
        """Remember an href that may be no link at all, and is not missed if it stays unused."""
        self._noted[url] = href

    def keep(self, url: str) -> None:
        self._used.add(url)

    def use(self, url: str) -> object:
        self.keep(url)
        offered = self._offered.get(url)
        return offered.popleft() if offered else self._noted.get(url, url)

    def take_unused(self) -> list[tuple[str, object]]:
        unused = [(url, hrefs[0]) for url, hrefs in self._offered.items() if url not in self._used]
        self._offered.clear()
        return unused
