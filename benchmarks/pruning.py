"""What pruning saves on real applications, crawled live, beside the shortest routes."""

import argparse

from scrapy_linknorm import canonical_key

from .live import Crawl, Page, applications, crawl, print_row

BREADTH_FIRST = {"DEPTH_PRIORITY": 1, "SCHEDULER_MEMORY_QUEUE": "scrapy.squeues.FifoMemoryQueue"}


def shortest_routes(full: Crawl) -> int:
    """Count the pages on a shortest route from the start to each item."""
    by_key = {canonical_key(url): p for p in full.pages for url in (*p.earlier_urls, p.url)}
    queue: list[tuple[Page, list[str]]] = [(full.pages[0], [full.pages[0].url])]
    met, missing, needed = {full.pages[0].url}, full.items, set()
    for page, route in queue:
        if page.is_detail and page.identity in missing:
            missing.remove(page.identity)
            needed.update(route)
        for linked in filter(None, (by_key.get(canonical_key(link)) for link in page.links)):
            if linked.url not in met:
                met.add(linked.url)
                queue.append((linked, [*route, linked.url]))
    return len(needed)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.pruning")
    parser.add_argument("apps", nargs="*", metavar="NAME[=URL]")
    print_row("", ("items", "every link", "depth-first", "breadth-first", "shortest", "items lost"))
    for app, origin in applications(parser.parse_args().apps):
        full = crawl(app, origin)
        pruned = [crawl(app, origin, LINKNORM_PRUNE=True, **order) for order in ({}, BREADTH_FIRST)]
        fetches = [one.fetches for one in (full, *pruned)]
        lost = sum(len(full.items - one.items) for one in pruned)
        print_row(app, (len(full.items), *fetches, shortest_routes(full), lost))


if __name__ == "__main__":
    main()
