"""Generated sites on which each page has four spellings, and the flags are true."""

import random
import re

from .crawling import EX, Start, flags
from .server import links, redirect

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


class Shuffler(Start):
    """Random priorities vary the order of the queue."""

    seed = 0

    def parse(self, response):
        yield {"page": response.url}
        rng = random.Random(f"{self.seed} {response.url}")
        for href in response.css("a::attr(href)").getall():
            yield response.follow(href, priority=rng.randrange(6))


def reached(*results):
    pages = (page for result in results for page in result.pages)
    return {int(match[1]) for page in pages if (match := re.match(r"/p(\d+)", page))}


ALL_PAGES = set(range(PAGES))
