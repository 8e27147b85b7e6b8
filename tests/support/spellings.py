"""Generated sites on which each page has four spellings, and the flags are true."""

import random
import re

from .crawling import EX, Start, flags
from .server import HANG_UP, NOT_FOUND, Reply, links, redirect

FLAGS = flags(strip_trailing_slash=True, strip_tracking_params=True)
PAGES = 24


def spelled_site(seed, redirect_share=0.6):
    rng = random.Random(seed)
    site = {}
    spellings = [
        [f"/p{n}{end}" for end in ("", "/", "?gclid=1", "/?utm_id=2")] for n in range(PAGES)
    ]
    for number, own in enumerate(spellings):
        children = [child for child in (2 * number + 1, 2 * number + 2) if child < PAGES]
        hrefs = [href for target in (*children, rng.randrange(PAGES)) for href in spellings[target]]
        rng.shuffle(hrefs)
        order = rng.sample(own, len(own))
        for index, path in enumerate(order):
            # Only to an earlier one, so that every chain ends at the page.
            is_redirect = index and rng.random() < redirect_share
            site[EX + path] = redirect(rng.choice(order[:index])) if is_redirect else links(*hrefs)
    return site | {f"{EX}/": links(*rng.sample(spellings[0], 4))}


def failing_site(seed):
    """Any spelling may fail in any way, and pages link to only some of the spellings."""
    rng = random.Random(seed)
    failures = [NOT_FOUND, Reply(status=503), HANG_UP, redirect("/login", 302)]
    failures.append(redirect("https://other.example/"))
    endings = ("", "/", "?gclid=1", "/?utm_id=2")
    site = {
        f"{EX}/robots.txt": Reply("User-agent: *\nDisallow: /*?utm_", content_type="text/plain")
    }
    for number in range(PAGES):
        targets = [(2 * number + 1) % PAGES, (2 * number + 2) % PAGES, rng.randrange(PAGES)]
        hrefs = [f"/p{target}{end}" for target in targets for end in rng.sample(endings, 3)]
        page = links(*rng.sample(hrefs, len(hrefs)))
        for end in endings:
            onward = redirect(f"/p{number}{rng.choice(endings)}", rng.choice([301, 302]))
            site[f"{EX}/p{number}{end}"] = rng.choice([page, page, onward, rng.choice(failures)])
    return site | {f"{EX}/": links(*(f"/p{number}{end}" for number in (0, 1) for end in endings))}


class Shuffler(Start):
    """Random priorities vary the order of the queue."""

    seed = 0

    def parse(self, response):
        yield {"page": response.url}
        rng = random.Random(f"{self.seed} {response.url}")
        for href in response.css("a::attr(href)").getall():
            yield response.follow(href, priority=rng.randrange(6))


def two_workers(crawl, site, settings, seed, **arguments):
    job = (Shuffler, settings | {"CONCURRENT_REQUESTS": 1}, {"seed": seed, **arguments})
    return crawl.together(site, job, job, errors=bool(arguments))


def reached(*results):
    pages = (page for result in results for page in result.pages)
    return {int(match[1]) for page in pages if (match := re.match(r"/p(\d+)", page))}


ALL_PAGES = set(range(PAGES))
