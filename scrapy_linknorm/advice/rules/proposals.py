"""The rules that would make two URLs one, and the flags that state them."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

from ...core.urls.flags import Flags, as_written, checked_flags
from ...core.urls.masking import masked
from ...watch.spelling import Spelling, differences, is_param, pool_of

ANYWHERE = "strip_params"
SCOPED = "strip_params_at"
DEFAULT = "strip_default_params"
REPEATS = "collapse_repeated_params"
PREFIX = "replace_path_prefixes"
SEMICOLON = "split_on_semicolon"

_MAX_LENGTH = 100
_SPECIAL = re.compile(r"[%&=+#*?;\s\x00-\x1f\x7f-\x9f\udc80-\udcff]")


class Rule(NamedTuple):
    """One entry of a flag, on which evidence is gathered."""

    flag: str
    #: A parameter's name, a ``name=value``, or a folder.
    entry: str = ""
    #: The scope of the entry, or what replaces it.
    detail: str = ""

    @property
    def takes_any_value(self) -> bool:
        return self.flag in (ANYWHERE, SCOPED)

    @property
    def param(self) -> str:
        name = self.entry.partition("=")[0]
        return self.entry if self.flag == ANYWHERE else unquote(name, errors="surrogateescape")

    @property
    def is_broad(self) -> bool:
        """Such rules are few, so the evidence on each is kept from the first pair on."""
        return not self.entry or self.flag == ANYWHERE

    def written(self) -> dict[str, Any]:
        if not self.entry:
            return {self.flag: True}
        if self.flag == SCOPED:
            return {SCOPED: {self.detail: [self.entry]}}
        return {self.flag: {self.entry: self.detail} if self.detail else [self.entry]}

    def __str__(self) -> str:
        return json.dumps(self.written())[1:-1]


def with_rules(flags: Flags, rules: Sequence[Rule]) -> Flags:
    table: dict[str, Any] = {name: as_written(name, v) for name, v in asdict(flags).items()}
    for rule in rules:
        if not rule.entry:
            table[rule.flag] = True
        elif rule.flag == SCOPED:
            scopes = table[SCOPED]
            scopes[rule.detail] = [*scopes.get(rule.detail, ()), rule.entry]
        elif rule.detail:
            table[rule.flag].setdefault(rule.entry, rule.detail)
        else:
            table[rule.flag] = [*table[rule.flag], rule.entry]
    # The flag replaces once, so each link of a chain must name its end.
    prefixes = table[PREFIX]
    for rule in (rule for rule in rules if rule.flag == PREFIX):
        for _ in prefixes:
            prefixes[rule.entry] = prefixes.get(prefixes[rule.entry], prefixes[rule.entry])
    return Flags(**checked_flags(table))


def rules_for(one: Spelling, other: Spelling, *, agree: bool) -> Iterator[Rule]:
    """Yield the rules that a pair speaks for, or against. None of them holds a secret."""
    for rule in _all_rules_for(one, other, agree):
        if all(masked(text) == text for text in (rule.entry, rule.detail)):
            yield rule


def _all_rules_for(one: Spelling, other: Spelling, agree: bool) -> Iterator[Rule]:
    if one.family != other.family:
        new, old = sorted((one.folder, other.folder), key=lambda folder: (len(folder), folder))
        if "*" not in old + new:
            yield Rule(PREFIX, old, new)
        return
    differing = sorted(differences(one.traits, other.traits))
    pools = {pool_of(trait) for trait in differing}
    if len(pools) == 1 and (pool := pools.pop()):
        yield Rule(pool)
    # Where several traits differ, none of them can be blamed.
    for trait in differing if agree or len(differing) == 1 else ():
        values = one.traits.get(trait, ()), other.traits.get(trait, ())
        if agree and (pool := pool_of(trait)):
            yield Rule(pool)
        if not is_param(trait):
            yield Rule(trait)
        elif set(values[0]) == set(values[1]):
            yield Rule(REPEATS)
        elif _can_be_named(trait):
            yield Rule(ANYWHERE, trait[1:])
            if all(map(is_param, differing)):
                name = _escaped(trait[1:])
                yield from (Rule(SCOPED, name, scope) for scope in _scopes(one, differing))
            given = values[0] + values[1]
            if len(differing) == len(given) == 1 and len(given[0]) < _MAX_LENGTH:
                yield Rule(DEFAULT, _field(trait, given[0]))


def _scopes(spelling: Spelling, differing: list[str]) -> Iterator[str]:
    path = "/".join(
        _escaped(unquote(s, errors="surrogateescape")) for s in spelling.path.split("/")
    )
    yield path
    if (end := path.find("/", 1)) > 0:
        yield f"{path[:end]}/*"
    for name, values in spelling.traits.items():
        if name not in differing and _is_single(spelling, name):
            yield f"{path}?{_escaped(name[1:])}"
            yield f"{path}?{_field(name, values[0])}"


def _is_single(spelling: Spelling, trait: str) -> bool:
    values = spelling.traits.get(trait, ())
    return (
        is_param(trait)
        and _can_be_named(trait)
        and len(values) == 1
        and len(values[0]) < _MAX_LENGTH
    )


def _can_be_named(trait: str) -> bool:
    """Patterns would take these two characters for wildcards."""
    name = trait[1:]
    return 0 < len(name) < _MAX_LENGTH and name.isprintable() and not {"*", "?"} & set(name)


def _field(trait: str, value: str) -> str:
    return f"{_escaped(trait[1:])}={_escaped(value)}"


def _escaped(text: str) -> str:
    return _SPECIAL.sub(lambda found: quote(found[0], errors="surrogateescape"), text)
