"""The links of XML documents: Atom, RSS, XHTML and SVG.

Scrapy gives some of these to its HTML parser, for which a prefix is just a part of a name.
"""

from typing import Any

_XML_BASE = "{http://www.w3.org/XML/1998/namespace}base"
HREFS = ("href", "{http://www.w3.org/1999/xlink}href", "xlink:href")
#: The elements that may lead to another document, by their local names.
LINK_TAGS = ("a", "area", "link", "enclosure", "content", "comments", "guid")
# These name the feed itself, an interface for programs, or a part of the page.
_NO_DOCUMENT = frozenset({"self", "hub", "edit", "edit-media", "stylesheet", "icon", "preload"})


def local_name(element: Any) -> str:
    tag = getattr(element, "tag", None)
    return tag.rpartition("}")[2] if isinstance(tag, str) else ""


def bases_of(element: Any) -> tuple[str, ...]:
    """Return each ``xml:base`` that bears on *element*, the outermost first."""
    found = (e.get(_XML_BASE, e.get("xml:base")) for e in (element, *element.iterancestors()))
    return tuple(base for base in found if base is not None)[::-1]


def href_of(element: Any) -> str | None:
    """Return where a link element leads, or None if it is none."""
    if not (name := local_name(element)):
        return None
    text = (element.text or "").strip() or None
    if name in ("a", "area"):
        return next((element.get(href) for href in HREFS if href in element.attrib), None)
    if name == "link":
        return element.get("href", text)  # type: ignore[no-any-return]
    if name in ("enclosure", "content"):
        return element.get("url" if name == "enclosure" else "src")  # type: ignore[no-any-return]
    # These two often hold a number or an id.
    is_url = (
        name in ("comments", "guid", "loc") and text and text.startswith(("http:", "https:", "/"))
    )
    return text if is_url and element.get("isPermaLink") != "false" else None


def leads_to_a_document(element: Any) -> bool:
    if local_name(element) in ("a", "area"):
        return True
    is_html = local_name(element.getroottree().getroot()) == "html"
    return not is_html and _NO_DOCUMENT.isdisjoint(element.get("rel", "").split())
