"""The rules that would make two URLs one, and the flags that state them."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

from ..urls.flags import NO_FLAGS, Flags, as_written, checked_flags
from .echoes import is_token
from .traits import Spelling, differences, is_param, pool_of

ANYWHERE = "strip_params"
SCOPED = "strip_params_at"
DEFAULT = "strip_default_params"
REPEATS = "collapse_repeated_params"
SYNONYM = "replace_params"
PREFIX = "replace_path_prefixes"
SEMICOLON = "split_on_semicolon"

_SPECIAL = re.compile(r"[%&=+#*?;\s\x00-\x1f\x7f-\x9f\udc80-\udcff]")


class Rule(NamedTuple):
    flag: str
    #: A parameter's name, one or more ``name=value``, or a folder.
    entry: str = ""
    #: The scope of the entry, or what replaces it.
    detail: str = ""

    @property
    def takes_any_value(self) -> bool:
        return self.flag == ANYWHERE or (self.flag == SCOPED and "=" not in self.entry)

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
    table: dict[str, Any] = written_flags(flags)
    for rule in rules:
        if not rule.entry:
            table[rule.flag] = True
        elif rule.flag == SCOPED:
            scopes = table.setdefault(SCOPED, {})
            scopes[rule.detail] = [*scopes.get(rule.detail, ()), rule.entry]
        elif rule.detail:
            table.setdefault(rule.flag, {}).setdefault(rule.entry, rule.detail)
        else:
            table[rule.flag] = [*table.get(rule.flag, ()), rule.entry]
    for rule in rules:
        # A flag replaces once, so each link of a chain must name its end.
        chain = table[rule.flag] if rule.flag in (PREFIX, SYNONYM) else {}
        for _ in chain:
            chain[rule.entry] = chain.get(chain[rule.entry], chain[rule.entry])
    if DEFAULT in table and (synonyms := table.get(SYNONYM)):
        # Keys have their values replaced first, so a default must go by its new name.
        defaults = (entry.split("&") for entry in table[DEFAULT])
        table[DEFAULT] = ["&".join(synonyms.get(f, f) for f in fields) for fields in defaults]
    return Flags(**checked_flags(table))


def written_flags(flags: Flags) -> dict[str, Any]:
    values = asdict(flags).items()
    return {name: as_written(name, v) for name, v in values if v != getattr(NO_FLAGS, name)}


def rules_for(one: Spelling, other: Spelling, *, agree: bool) -> Iterator[Rule]:
    """Yield the rules that a pair speaks for, or against."""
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
            if len(differing) == 1:
                yield from _narrow_rules(one, other, trait)
            elif all(map(is_param, differing)):
                name = _escaped(trait[1:])
                yield from (Rule(SCOPED, name, scope) for scope in _scopes(one, differing))
    for bare, full in ((one, other), (other, one)):
        extra = [
            trait for trait in differing if trait not in bare.traits and _is_single(full, trait)
        ]
        is_lasting = not any(_may_be_an_id(full.traits[trait][0]) for trait in extra)
        if 1 < len(extra) == len(differing) <= 3 and is_lasting:
            yield Rule(DEFAULT, "&".join(_field(t, full.traits[t][0]) for t in extra))


def _narrow_rules(one: Spelling, other: Spelling, trait: str) -> Iterator[Rule]:
    entries = [_escaped(trait[1:])]
    holders = [spelling for spelling in (one, other) if trait in spelling.traits]
    if all(_is_single(holder, trait) for holder in holders):
        values = sorted(holder.traits[trait][0] for holder in holders)
        # What a hash or a number stands for, such as the latest revision, changes over time.
        is_lasting = not any(map(_may_be_an_id, values))
        if is_lasting and len(holders) == 1:
            entries.append(_field(trait, values[0]))
            yield Rule(DEFAULT, entries[-1])
        elif is_lasting and not any(map(str.isdigit, values)):
            yield Rule(SYNONYM, _field(trait, values[0]), _field(trait, values[1]))
    for scope in _scopes(one, [trait]):
        yield from (Rule(SCOPED, entry, scope) for entry in entries)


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


def _may_be_an_id(value: str) -> bool:
    return is_token(value) or (value.isdigit() and len(value) > 3)


def _is_single(spelling: Spelling, trait: str) -> bool:
    values = spelling.traits.get(trait, ())
    return is_param(trait) and _can_be_named(trait) and len(values) == 1 and len(values[0]) < 100


def _can_be_named(trait: str) -> bool:
    """Patterns would take these two characters for wildcards."""
    name = trait[1:]
    return 0 < len(name) < 100 and name.isprintable() and "*" not in name and "?" not in name


def _field(trait: str, value: str) -> str:
    return f"{_escaped(trait[1:])}={_escaped(value)}"


def _escaped(text: str) -> str:
    return _SPECIAL.sub(lambda found: quote(found[0], errors="surrogateescape"), text)
