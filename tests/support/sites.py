"""Small sites that several tests crawl."""

from urllib.parse import parse_qsl, urlsplit

from .crawling import EX
from .dust import WORDS
from .server import links

PAGES = [f"/{word}" for word in WORDS[:6]]
LOGINS = [f"/login?next=to{n}" for n in range(200)]
PRODUCTS = [f"/p/{n}" for n in range(20)]
#: 200 views of the list, none of which brings anything. The first ten have all the values.
SORTS = [
    f"/list?sort={n % 10}&way={(n + n // 10) % 10}&size={(n + n // 100) % 2}" for n in range(200)
]


def params(url):
    return dict(parse_qsl(urlsplit(url).query.replace(";", "&"), keep_blank_values=True))


def view_number(path):
    return SORTS.index(path) if path in SORTS else 0


def article(url):
    return f"<h1>About {urlsplit(url).path.strip('/')}</h1><p>Some words on it."


def site_with(hrefs, page=article):
    return lambda url: links(*hrefs) if urlsplit(url).path == "/" else page(url)


def both(ending, pages=PAGES):
    return [*pages, *(page + ending for page in pages)]


def with_refs(pages=PAGES):
    return [*pages, *(f"{page}?ref={'ab'[n % 2]}" for n, page in enumerate(pages))]


def shop(hrefs=SORTS, more=lambda path: ""):
    """*more* adds to the page at a path, with its query."""

    def site(url):
        path = url.removeprefix(EX)
        if path.startswith("/p/"):
            return f"<h2>Product {urlsplit(url).path[3:]}</h2>"
        own = {"/": links("/list"), "/list": links(*PRODUCTS, *hrefs)}.get(path, "<p>A view")
        return own + more(path)

    return site
