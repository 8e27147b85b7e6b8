"""Checks on options that several subcommands take."""

from ..urls.masking import quoted
from ..urls.whatwg import can_be_base, join


def is_base(value: object) -> bool:
    return isinstance(value, str) and (url := join(value)) is not None and can_be_base(url)


def check_base(base: str | None) -> None:
    if base is not None and not is_base(base):
        raise ValueError(f"--base must be a URL such as https://example.com/, got {quoted(base)}")
