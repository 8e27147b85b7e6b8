"""Reading flags from a JSON file, which may be an advice file."""

import json
import os
from pathlib import Path
from typing import Any

from .urls.domains import Domains


def flags_in_file(name: str, value: "str | os.PathLike[str]") -> object:
    file = f"{name}: the file {os.fspath(value)}"
    try:
        table = json.loads(Path(value).read_bytes(), object_pairs_hook=without_repeats)
    except OSError as error:
        raise ValueError(f"{file} cannot be read: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise ValueError(
            f"{file} is not valid JSON, which has no comments and no trailing commas: {error}"
        ) from None
    if isinstance(table, dict) and not table.keys().isdisjoint({"format", "domains"}):
        if table.get("format", 1) != 1 or "domains" not in table:
            raise ValueError(f"{file} is no advice file, or is from a later release")
        table = table["domains"]
    if not isinstance(table, dict):
        raise ValueError(f"{file} must hold a JSON object of domains and their flags")
    try:
        Domains({name: table})
    except ValueError as error:
        raise ValueError(f"{file} has a mistake: {error}") from None
    return table


def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """For json's ``object_pairs_hook``, since it would keep only the last of two equal names."""
    found = dict(pairs)
    if len(found) < len(pairs):
        raise ValueError("an object has one name twice")
    return found
