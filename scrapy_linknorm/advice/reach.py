"""A spelling that is skipped takes its links with it. Would a page be lost that way?"""

from collections import defaultdict
from collections.abc import Generator

from ..urls.flags import Flags
from ..urls.keys import key_of
from .comparing import Comparison
from .pairs import Pair
from .reading import read
from .site import Site
from .visit import End, Visit


def stranded_page(
    site: Site, merged: list[tuple[Visit, Visit]], flags: Flags
) -> Generator[None, None, Pair | None]:
    """Find a page that the crawl reached through one of two *merged* visits, and not the other."""
    children: dict[str | None, list[Visit]] = defaultdict(list)
    for visit in site.visits.values():
        if visit.end is End.PAGE:
            children[visit.parent].append(visit)
    for pair in merged:
        for skipped, kept in (pair, pair[::-1]):
            found = children.get(skipped.url)
            if not (found and kept.snapshot and (reading := read(kept.snapshot))):
                continue
            own = skipped.snapshot and read(skipped.snapshot)
            links = {link.text for link in reading.links} | {kept.url}
            # What the spider found in a script or made up itself is not judged.
            lacking = (
                {site.find(link.text) for link in own.links if link.text not in links}
                if own
                else ()
            )
            if found := [child for child in found if child in lacking]:
                keys = {key_of(url, flags) for url in links}
                pages = {linked.page for url in links if (linked := site.find(url))}
                for child in found:
                    if child.page not in pages and key_of(child.url, flags) not in keys:
                        return Pair(skipped, kept, Comparison.final("link", child.url, ""))
            yield
    return None
