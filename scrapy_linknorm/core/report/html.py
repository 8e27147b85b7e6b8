"""An HTML page that needs no other file and runs no script."""

from collections.abc import Iterable
from html import escape

from ..urls.masking import masked

_HEAD = """<!doctype html>
<html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; --line: #8885; --soft: #8881; }
body { font: 16px/1.5 system-ui, sans-serif; max-width: 64rem; margin: 2rem auto; padding: 0 1rem; }
code, pre { font: 13px/1.5 monospace; overflow-wrap: anywhere; white-space: pre-wrap; }
pre { background: var(--soft); padding: 1rem; border-radius: 6px; }
.pair { display: grid; grid-template-columns: 1fr 1fr; gap: .5rem 1rem; }
.pair > * { min-width: 0; overflow-wrap: anywhere; }
.pair { margin: .5rem 0; }
.pair > div { background: var(--soft); padding: .4rem .6rem; border-radius: 4px; }
article { border: 1px solid var(--line); border-left: 5px solid #b8860b; border-radius: 6px;
  padding: .2rem 1rem; margin: 1rem 0; }
article.advised { border-left-color: #2e8b57; } article.ruled-out { border-left-color: #c0392b; }
.runs { display: grid; grid-template-columns: max-content 1fr; gap: .4rem 1rem; }
.stack { display: flex; height: 1rem; margin-top: .25rem; } .stack > div { min-width: 2px; }
.key { display: inline-block; width: .8rem; height: .8rem; margin-left: .6rem; }
.new { background: #2e8b57; } .changed { background: #d9a400; } .unchanged { background: #2b7bba; }
.held { background: #999; } .replayed { background: #7fb8c9; } .doubtful { background: #a05fb4; }
.failed { background: #c0392b; } td { overflow-wrap: anywhere; }
del, ins { text-decoration: none; padding: 0 .2rem; border-radius: 3px; }
del { background: #c0392b30; } ins { background: #2e8b5740; }
table { border-collapse: collapse; width: 100%; } #changed td:first-child { width: 40%; }
th, td { text-align: left; vertical-align: top; padding: .2rem 1rem .2rem 0; min-width: 3rem;
  border-bottom: 1px solid var(--line); }
h3 { font-size: 1rem; } small { display: block; opacity: .8; } mark { padding: 0 .2rem; }
</style>
"""


def page(title: str, body: Iterable[str]) -> str:
    return "\n".join([f"{_HEAD}<title>{title}</title>", f"<h1>{title}</h1>", *body, ""])


def text(value: object) -> str:
    """Return *value* without its secrets, as text that a browser shows as it is."""
    shown = masked(str(value))
    return escape("".join(c if c.isprintable() or c == "\n" else "\ufffd" for c in shown))
