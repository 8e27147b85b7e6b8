"""What advice and learning save on real applications, crawled live."""

import argparse
import json
from pathlib import Path
from tempfile import TemporaryDirectory

from .live import applications, crawl, print_row


def measure(app: str, origin: str, probes: int) -> None:
    with TemporaryDirectory() as folder:
        path = Path(folder, "advice.json")
        watched = crawl(app, origin, LINKNORM_ADVICE=str(path), LINKNORM_ADVICE_PROBES=probes)
        domains = json.loads(path.read_text())["domains"]
    plain = crawl(app, origin) if probes else watched
    advised = crawl(app, origin, LINKNORM_DOMAINS=domains)
    learning = crawl(app, origin, LINKNORM_LEARN=True)
    lost = [plain.identities - other.identities for other in (advised, learning)]
    by_advice = plain.fetches - advised.fetches - (watched.fetches - plain.fetches)
    pages, by_learning = len(plain.identities), plain.fetches - learning.fetches
    print_row(
        app, (pages, plain.fetches - pages, by_advice, len(lost[0]), by_learning, len(lost[1]))
    )
    print(f"    {json.dumps(domains)}")
    for page in plain.pages:
        if page.identity in lost[0] | lost[1]:
            print(f"    lost: {page.url}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.waste")
    parser.add_argument("apps", nargs="*", metavar="NAME[=URL]")
    parser.add_argument("--probes", type=int, default=0, help="counted against the advice")
    options = parser.parse_args()
    print_row("", ("pages", "avoidable", "advice", "lost", "learning", "lost"))
    for app, origin in applications(options.apps):
        measure(app, origin, options.probes)


if __name__ == "__main__":
    main()
