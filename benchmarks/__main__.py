import argparse
import logging
import platform
from importlib.metadata import version

from scrapy.utils.reactor import install_reactor

from . import catalogue, crawls, links, projects, scaling
from .sites import SITES

ON_EACH_SITE = (links.verdict, links.extractor, links.fingerprint, links.key, crawls.crawl)
OTHERS = (
    catalogue.catalogue,
    projects.projects,
    projects.redis,
    scaling.disk,
    scaling.flatness,
    scaling.worst_cases,
    scaling.memory,
)


def main() -> None:
    names = [benchmark.__name__ for benchmark in (*ON_EACH_SITE, *OTHERS)]
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--sites", nargs="+", choices=SITES, default=["docs", "shop"])
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()

    install_reactor("twisted.internet.asyncioreactor.AsyncioSelectorReactor")
    logging.disable(logging.WARNING)
    print(f"Python {platform.python_version()}, Scrapy {version('scrapy')}")
    print(f"{'Work':<36} {'First':>9}   {'Peer':<34}   Ratio: median (range), of the best rounds")
    for on_site in ON_EACH_SITE:
        for name in options.sites if on_site.__name__ in options.only else ():
            on_site(SITES[name], options.rounds)
    for other in OTHERS:
        if other.__name__ in options.only:
            other(options.rounds)


main()
