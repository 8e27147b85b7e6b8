"""The sites that are measured: two real manuals, and a generated shop."""

import random
from functools import cache
from html import escape
from pathlib import Path
from urllib.parse import unquote, urlsplit

from scrapy.http import HtmlResponse

_WORDS = ("stövlar", "größe", "café", "обувь", "登山靴", "tent", "rain jacket", "niños", "wool")


class Docs:
    """Debian's python3.11-doc: short ASCII links, many of them anchors or repeats."""

    name = "docs"
    host = "docs.example"
    start_url = f"https://{host}/index.html"
    folder, package = Path("/usr/share/doc/python3.11/html"), "python3.11-doc"

    def urls(self) -> list[str]:
        if not self.folder.is_dir():
            raise SystemExit(f"{self.folder} is missing: install Debian's {self.package}")
        paths = sorted(self.folder.rglob("*.html"))
        return [f"https://{self.host}/{path.relative_to(self.folder)}" for path in paths]

    def body(self, url: str) -> bytes | None:
        path = self.folder / unquote(urlsplit(url).path).lstrip("/")
        return path.read_bytes() if path.suffix == ".html" and path.is_file() else None


class Sqlite(Docs):
    """Debian's sqlite3-doc: smaller pages, on which 19 links in 20 are repeats."""

    name = "sqlite"
    folder, package = Path("/usr/share/doc/sqlite3"), "sqlite3-doc"


class Shop:
    """Long queries, non-ASCII paths, and few repeats: 9 of 10 links are on one page alone.

    The site is a tree of *pages* lists, whose other links lead to products without links.
    """

    name = "shop"
    host = "shop.example"
    start_url = f"https://{host}/list/0/"

    def __init__(self, pages: int = 100, links_per_page: int = 100) -> None:
        self._pages = pages
        self._links_per_page = links_per_page

    def urls(self) -> list[str]:
        return [f"https://{self.host}/list/{number}/" for number in range(self._pages)]

    def body(self, url: str) -> bytes | None:
        _, kind, name, *_ = url.split("/", 2)[2].split("/")
        if kind != "list":
            return b"<!doctype html><h1>Product</h1><p>In stock"
        number = int(name)
        rng = random.Random(number)
        children = range(4 * number + 1, min(4 * number + 5, self._pages))
        hrefs = [f"../{child}/" for child in children]
        menu = self._links_per_page // 10
        hrefs += [f"/menu/{_WORDS[n % len(_WORDS)]}-{n}/" for n in range(menu)]
        hrefs += [self._product(rng) for _ in range(self._links_per_page - len(hrefs))]
        links = "".join(f'<li><a href="{escape(href)}">Item</a></li>' for href in hrefs)
        return f"<!doctype html><h1>List</h1><ul>{links}</ul>".encode()

    def _product(self, rng: random.Random) -> str:
        fields = [
            f"q={rng.choice(_WORDS)}",
            f"variant={rng.randrange(10**8)}",
            f"filter[size]={rng.randrange(30, 50)},{rng.randrange(30, 50)}",
            f"utm_source=list&utm_campaign=spring%20{rng.randrange(100)}",
            f"sort={rng.choice(['price', 'name'])}:asc",
            f"from=%2Flist%2F{rng.randrange(1000)}",
            f"sig={rng.getrandbits(96):x}",
        ]
        query = "&".join(rng.sample(fields, rng.randint(4, len(fields))))
        start = rng.choice(["/", "../../", f"https://{self.host}/"])
        slug = f"{rng.choice(_WORDS)}-{rng.randrange(10**9)}{rng.choice(['', '/'])}"
        return f"{start}p/{rng.choice(_WORDS)}/{slug}?{query}"


Site = Docs | Shop
SITES: dict[str, Site] = {"docs": Docs(), "sqlite": Sqlite(), "shop": Shop()}


def response_for(url: str, body: bytes) -> HtmlResponse:
    return HtmlResponse(url, body=body, headers={"Content-Type": "text/html; charset=utf-8"})


@cache
def sample(site: Site) -> list[tuple[str, bytes, list[str]]]:
    """Return URL, body and hrefs of each page: every fifth of the docs, and all of the shop."""
    urls = site.urls()[:: 5 if isinstance(site, Docs) else 1]
    pages = [(url, site.body(url) or b"") for url in urls]
    return [(*page, response_for(*page).xpath("//a/@href").getall()) for page in pages]
