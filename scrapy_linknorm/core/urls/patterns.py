"""Name patterns, for query parameters and item fields."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache

NameMatcher = Callable[[str], object]


def name_matcher(patterns: Iterable[str], *, ignore_case: bool = False) -> NameMatcher:
    """Return a test for whole names. ``*`` and ``?`` are wildcards; brackets are literal.

    >>> matches = name_matcher(["utm_*", "filter[?]"])
    >>> [bool(matches(name)) for name in ("utm_id", "filter[a]", "my_utm_id")]
    [True, True, False]
    """
    options = [re.escape(p).replace(r"\*", ".*").replace(r"\?", ".") for p in patterns]
    flags = re.DOTALL | (re.IGNORECASE if ignore_case else 0)
    pattern = re.compile("|".join(options) if options else "(?!)", flags)
    # A site has few names, and they are on every link.
    return lru_cache(maxsize=256)(pattern.fullmatch)
