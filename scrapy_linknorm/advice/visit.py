"""One fetched URL and what came of it."""

from ..urls.domains import Domains
from ..urls.keys import exact_key, key_with_steps
from ..urls.whatwg import host_of
from .content import Content
from .traits import REWRITE, analyze


class Visit:
    __slots__ = (
        "content",
        "family",
        "host",
        "is_judged",
        "is_probe",
        "key",
        "merged_key",
        "rewritten",
        "target",
        "traits",
        "url",
    )

    def __init__(self, url: str, domains: Domains, *, is_probe: bool = False) -> None:
        flags = domains.for_url(url)
        self.url = url
        self.key = exact_key(url, flags)
        self.host = host_of(self.key).removesuffix(".")
        self.family, self.traits = analyze(url)
        # Under keep_fragments, each route is a family of its own.
        self.family += "".join(self.key.partition("#")[1:])
        #: The key under the flags that are on already, and what rewrite_key got to see.
        self.merged_key, steps = key_with_steps(url, flags)
        self.rewritten = next(
            (step.removed for step in steps if step.flag == REWRITE), self.merged_key
        )
        self.is_probe = is_probe
        #: Whether its pairs with other judged visits are in the ledgers already.
        self.is_judged = False
        self.content: Content | None = None
        #: Where it redirects to.
        self.target: Visit | None = None

    @property
    def is_answered(self) -> bool:
        return self.content is not None or self.target is not None
