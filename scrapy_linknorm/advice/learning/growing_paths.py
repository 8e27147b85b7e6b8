"""Relative links that lead ever deeper, on a site that answers any path with one page."""

from ..pages.fetch import Fetch


def folder_of(url: str) -> str:
    return url.partition("?")[0].rpartition("/")[0] + "/"


def growth_of(page: str, url: str) -> str:
    """Return what *url* adds to the folder of *page*, if it leads to a deeper one."""
    folder = folder_of(page)
    added = url.removeprefix(folder).partition("#")[0] if url.startswith(folder) else ""
    return added if "/" in added.partition("?")[0] else ""


def root_of(page: Fetch) -> str:
    """Return the folder from which the growing links of a page have led to it."""
    names = {name for link in page.growing_links for name in link.split("/")[:-1]}
    parts = folder_of(page.url).split("/")[:-1]
    while len(parts) > 3 and parts[-1] in names:
        parts.pop()
    return "/".join(parts)


def doubles(page: str, url: str) -> bool:
    return page.endswith(f"/{growth_of(page, url)}")


def growing_links_of(parent: Fetch, fetch: Fetch) -> frozenset[str]:
    """Return the links that lead deeper, if a page has once more the link that has led to it."""
    if folder_of(fetch.url) == folder_of(parent.url):
        return parent.growing_links
    if not ((own := growth_of(parent.url, fetch.url)) and (yields := fetch.yields)):
        return frozenset()
    links = frozenset(growth_of(fetch.url, url) for url, _, _ in yields.requests) - {""}
    return links if own in links else frozenset()
