"""The advice as a table of flags, as rows of evidence, and as text for the log."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Any
from urllib.parse import quote_plus

from ..urls.domains import Domains, inherited_flags, is_domain
from ..urls.flags import Flags
from ..urls.keys import merged
from ..urls.masking import as_text, mask_passwords
from ..urls.patterns import name_matcher
from .ledger import ADVISED, Findings, Ledger, Pairs, Tally
from .traits import PATH_SESSION, POOLS, REWRITE, URL_FLAGS, WWW, param_of, pool_of

FORMAT = 1
_MAX_TABLE_ROWS = 30


def advised_domains(current: Domains, verdicts: dict[str, Findings]) -> dict[str, dict[str, Any]]:
    """Return the flags in force, plus the advised ones, less those that are ruled out."""
    table = {domain: dict(flags) for domain, flags in current.entries.items()}
    # Parents first, so that each host can take back what it would inherit without evidence.
    for host in sorted(verdicts, key=lambda name: (name.count("."), name)):
        if not is_domain(host):
            continue
        wanted = asdict(_wanted(current.for_host(host), _shared_with_twin(host, verdicts)))
        for flag, value in asdict(Flags(**inherited_flags(table, host))).items():
            if wanted[flag] != value:
                table.setdefault(host, {})[flag] = wanted[flag]
    return table


def _shared_with_twin(host: str, verdicts: dict[str, Findings]) -> Findings:
    """Hosts that are shown to be one site need the same flags, or their keys would not meet."""
    bare = host.removeprefix("www.")
    twins = [verdicts.get(bare), verdicts.get(f"www.{bare}")]
    one_site = [twin for twin in twins if twin and WWW in twin.advised]
    if len(one_site) < 2:
        return replace(verdicts[host], advised=verdicts[host].advised - {WWW})
    against = one_site[0].against | one_site[1].against
    return Findings((one_site[0].advised | one_site[1].advised).difference(against), against)


def _wanted(flags: Flags, verdicts: Findings) -> Flags:
    changes: dict[str, Any] = {}
    for flag in (*URL_FLAGS, *POOLS, REWRITE):
        if flag in verdicts.against:
            changes[flag] = getattr(Flags, flag)
        elif flag in verdicts.advised and flag != REWRITE:
            changes[flag] = True
    content = sorted(param for name in verdicts.against if (param := param_of(name)))
    noise = {
        param
        for name in verdicts.advised
        if (param := param_of(name)) and pool_of(name) not in verdicts.advised
    }
    harmless = {p for p in flags.strip_params if not any(map(name_matcher([p]), content))}
    changes["strip_params"] = tuple(sorted(harmless | noise))
    if flags.keep_only_params:
        is_kept = name_matcher(flags.keep_only_params, ignore_case=True)
        lost = [param for param in content if not is_kept(param)]
        changes["keep_only_params"] = tuple(sorted([*flags.keep_only_params, *lost]))
    return replace(flags, **changes)


def losses(flags: Flags, verdicts: Findings) -> Iterator[tuple[str, Pairs]]:
    """Yield each flag that is on although it merges pages that differ."""
    found: dict[str, Pairs] = {}
    for name, pairs in verdicts.against.items():
        if (param := param_of(name)) is not None:
            steps = merged(f"http://host/?{quote_plus(param)}=", flags)[1]
            found |= {step.flag: pairs for step in steps if step.flag.endswith("_params")}
        elif getattr(flags, name, False):
            found[name] = pairs
    yield from found.items()


def evidence_rows(host: str, ledger: Ledger, verdicts: Findings) -> Iterator[dict[str, Any]]:
    others = sorted(ledger.tallies.keys() - {*URL_FLAGS, *POOLS, PATH_SESSION})
    for name in (*URL_FLAGS, *POOLS, *others):
        tally = ledger.tallies.get(name, Tally())
        against = verdicts.against.get(name, Pairs())
        param = param_of(name)
        yield {
            "host": host,
            "flag": name if param is None else "strip_params",
            "param": param,
            "verdict": verdicts.of(name),
            "pairs_for": tally.same.count,
            "pairs_against": against.count,
            "pairs_unclear": tally.unclear,
            "pairs_with_one_canonical": tally.agreeing_canonicals,
            "distinct_pages": len(tally.pages),
            "fetches_saved": tally.fetches_saved,
            "examples_for": _masked(tally.same),
            "examples_against": _masked(against),
        }


def _masked(pairs: Pairs) -> list[list[str]]:
    return [[mask_passwords(url) for url in pair] for pair in pairs.examples]


def table_for_log(rows: list[dict[str, Any]]) -> str:
    rows = [row for row in rows if row["pairs_for"] or row["pairs_against"]]
    if not rows:
        return "The crawl met no page under two spellings: not enough evidence for any flag."
    rows.sort(key=lambda row: (row["verdict"] != ADVISED, -row["fetches_saved"]))
    lines = [("host", "flag", "verdict", "for", "against", "fetches saved")]
    for row in rows[:_MAX_TABLE_ROWS]:
        param = "" if row["param"] is None else f" {as_text(row['param'], 30)!r}"
        # What a flag that is ruled out would "save" is lost pages.
        saved = "-" if row["pairs_against"] else str(row["fetches_saved"])
        counts = (str(row["pairs_for"]), str(row["pairs_against"]), saved)
        lines.append((row["host"], row["flag"] + param, row["verdict"], *counts))
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    text = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
    if len(rows) > _MAX_TABLE_ROWS:
        text.append(f"... and {len(rows) - _MAX_TABLE_ROWS} more rows in the file")
    return "\n".join(text)
