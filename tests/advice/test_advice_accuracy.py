"""The advice on generated sites. Run with -s to see the figures."""

import json
import os
from collections import Counter

import pytest

from ..support.dust import DustSite
from ..support.spiders import PoliteFollower

FIRST_SEED = int(os.environ.get("ADVICE_FIRST_SEED", 0))
SITES = 25


@pytest.mark.slow
def test_advice_loses_no_page_and_saves_most_avoidable_fetches(crawl, tmp_path):
    path = tmp_path / "advice.json"
    total = Counter()
    for seed in range(FIRST_SEED, FIRST_SEED + SITES):
        site = DustSite(seed)

        def fetches(settings, site=site):
            return crawl(PoliteFollower, site, settings, start_urls=site.start_urls).asked

        plain = fetches({})
        # Most of these sites have noise, which only a second fetch can show.
        fetches({"LINKNORM_ADVICE": str(path), "LINKNORM_ADVICE_PROBES": 10})
        advised = fetches({"LINKNORM_DOMAINS": json.loads(path.read_text())["domains"]})
        ideal = fetches({"LINKNORM_DOMAINS": site.true_domains()})
        assert site.pages(ideal) == site.pages(plain), f"the truth of site {seed} is wrong"
        assert site.pages(advised) == site.pages(plain), f"the advice on site {seed} loses pages"
        total["pages"] += len(site.pages(plain))
        total["fetches"] += len(plain)
        total["avoidable"] += len(plain) - len(ideal)
        total["avoided"] += len(plain) - max(len(advised), len(ideal))
    print(f"\n{SITES} sites, no page lost: {dict(total)}")
    assert total["avoided"] >= 0.8 * total["avoidable"]
