"""The crawl that release 0.1 paused to write the samples in tests/releases/samples_0_1."""

from pathlib import Path

from .crawling import EX, flags
from .server import links

SAMPLES = Path(__file__).parents[1] / "releases/samples_0_1"
FLAGS = flags(strip_trailing_slash=True, strip_tracking_params=True)
#: 0.1 fetched "/" and "/done/", and left "/queued/?gclid=1" and a LinkRequest in the queue.
SITE = {
    f"{EX}/": links("/done/", "/done", "mailto:a@example.com"),
    f"{EX}/done/": links("/queued/?gclid=1"),
    f"{EX}/queued/?gclid=1": links("/done", "/done/", "/queued", "/new"),
}
