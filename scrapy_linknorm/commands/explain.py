"""``scrapy linknorm explain``: the way from an href to its key."""

import json

from ..core.settings import Config
from ..core.urls.canonical import can_split, canonical_fragment, split_url
from ..core.urls.escaping import escape_for_request
from ..core.urls.flags import as_written
from ..core.urls.keys import canonical_form, exact_key, key_with_steps, merging_flags, removals_of
from ..core.urls.masking import masked, quoted
from ..core.urls.resolving import MALFORMED, NO_BASE, Resolver
from .options import check_base


def run(hrefs: list[str], base: str | None, config: Config) -> int:
    check_base(base)
    resolver = Resolver(base, schemes=config.schemes, domains=config.domains)
    urls = [_explain(href, resolver, config) for href in hrefs]
    if len(urls) == 2:
        print(_compare(urls[0], urls[1], config))
    return 0


def _explain(href: str, resolver: Resolver, config: Config) -> str | None:
    print(f"Link {quoted(href)}")
    joined = resolver.join(href)
    url, reason = resolver.resolve(href)
    request_url = url and escape_for_request(url)
    if joined:
        _line("resolved", joined)
    if reason or not request_url:
        hint = "; name the page that it was on with --base" if reason == NO_BASE else ""
        _line("dropped", f"{reason or MALFORMED}{hint}\n")
        return None
    if url != joined:
        _line("force_https", request_url)
    flags = config.domains.for_url(request_url)
    provenance = config.domains.provenance(request_url)
    for flag, (source, domain) in provenance.items():
        value = json.dumps(as_written(flag, getattr(flags, flag)))
        _line("flag", f"{flag} = {value}, from {source}[{json.dumps(domain)}]")
    if not provenance:
        _line("flags", "none")
    _line("canonical form", canonical_form(request_url, flags))
    key, steps = key_with_steps(request_url, flags)
    for step in steps:
        _line(step.flag, step.result)
    if flags.keep_fragments and canonical_fragment(request_url):
        _line("keep_fragments", key)
    _line("key", f"{key}\n")
    return request_url


def _line(label: str, text: str) -> None:
    print(f"  {label:<24} {masked(text)}")


def _compare(one: str | None, other: str | None, config: Config) -> str:
    if one is None or other is None:
        return "Not one page: a dropped link leads to none."
    flags = [config.domains.for_url(url) for url in (one, other)]
    one_key, one_steps = key_with_steps(one, flags[0])
    other_key, other_steps = key_with_steps(other, flags[1])
    if exact_key(one, flags[0]) == exact_key(other, flags[1]):
        return "One page: their canonical forms are the same, with no flag needed."
    if one_key != other_key:
        return f"Two pages: their keys differ in the {_differing_parts(one_key, other_key)}."
    if not (flags[0].edits and flags[1].edits):
        return "Two pages: the keys are equal, but one of the hosts has no merging flag."
    causes = merging_flags(removals_of(one_steps), removals_of(other_steps))
    return f"One page: merged by {' and '.join(causes)}."


def _differing_parts(one: str, other: str) -> str:
    names = ("scheme", "host", "path", "query", "fragment")
    pairs = zip(names, _parts(one), _parts(other), strict=True)
    return " and the ".join(name for name, left, right in pairs if left != right)


def _parts(key: str) -> tuple[str, ...]:
    rest, _, fragment = key.partition("#")
    if not can_split(rest):
        return "", "", rest, "", fragment
    origin, path, query = split_url(rest)
    return *origin.split("://", 1), path, query, fragment
