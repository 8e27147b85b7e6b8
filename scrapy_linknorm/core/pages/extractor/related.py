"""The pages that frames, ``<link rel>`` and the ``Link`` header lead to."""

import re
from collections.abc import Iterator
from typing import Any

from scrapy.http import Response

from ..xml import local_name

_RELATIONS = frozenset(
    """next prev previous first last start up index contents toc chapter section subsection appendix
    glossary archives help author license alternate canonical amphtml""".split()
)
# As in rel="alternate stylesheet".
_ASSETS = frozenset({"stylesheet", "icon", "preconnect", "dns-prefetch", "preload"})
# https://www.rfc-editor.org/rfc/rfc8288#section-3
_QUOTED = r'"(?:[^"\\]|\\.)*+"'
_HEADER_LINK = re.compile(rf'<([^<>]*+)>((?:[^",<]|{_QUOTED})*+)')
_PARAMETER = re.compile(rf";\s*+([\w*-]++)\s*+=\s*+({_QUOTED}|[^;]*+)")


def leads_to_a_page(rel: str, media_type: str) -> bool:
    words = set(rel.lower().split())
    is_media = media_type.lower().startswith(("image/", "audio/", "video/", "font/", "text/css"))
    return bool(words & _RELATIONS) and not words & _ASSETS and not is_media


def related_hrefs(root: Any) -> Iterator[tuple[Any, str, str]]:
    """Yield the element, the attribute and the href of each frame and each link to a page."""
    for element in root.iter("{*}iframe", "{*}frame", "{*}link"):
        is_link = local_name(element) == "link"
        if is_link and not leads_to_a_page(element.get("rel", ""), element.get("type", "")):
            continue
        attribute = "href" if is_link else "src"
        if (href := element.get(attribute)) is not None:
            yield element, attribute, href


def inline_documents(root: Any) -> Iterator[str]:
    return filter(None, (element.get("srcdoc") for element in root.iter("{*}iframe")))


def header_hrefs(response: Response) -> Iterator[str]:
    for header in response.headers.getlist("Link"):
        for href, rest in _HEADER_LINK.findall(header.decode(errors="replace")):
            # Of a parameter that comes twice, the first counts.
            found = reversed(_PARAMETER.findall(rest))
            parameters = {name.lower(): value.strip().strip("\"'") for name, value in found}
            if leads_to_a_page(parameters.get("rel", ""), parameters.get("type", "")):
                yield href
