"""Values that the URL parser would take for one link, although they are none."""

import re
from collections.abc import Iterator
from enum import Enum
from itertools import islice

_MEDIA = r"\.(?:jpe?g|png|gif|webp|avif|svg|pdf)"
_SEPARATOR = re.compile(r"[^\w/.?=&%#~()-]+|#{2,}|~{2,}|&{2,}|(?<=[^.]/)(?=\.\./)")
_SEVERAL = re.compile(
    rf"""
    [\t\n\r]                                          # which the URL parser would remove
    | (?:[\s,;|]|@@|\#\#|::|\$\$)(?:\.{{0,2}}/|https?://|\#\w)  # a separator, and a link's start
    | \.([a-z]{{2,4}}\d?)[\s,;|]++[^?\#]*\.\1\Z       # two files of one type
    | {_MEDIA}(?:\?[^\s,;|]*+)?[\s,;|]++[^?\#]*{_MEDIA}(?:\?|\Z)  # two images or documents
    | \A([\w-]++/)[^?\#]*?[\s,;|]\2                   # two paths into one folder
    | \A[^?\#|./]*+[./][^?\#|]*+\|[^?\#./]*+[./]      # two paths with a bar between them
    | \A[\[({{].*[\])}}]\Z                              # a list in brackets
    | \A\#[\w-]*+(?:[\s,;|]|@@|\.\./)                 # an anchor, and more
    | \A(?:mailto|tel):[^?]*?(?:\||@@)                # an address, and more
    | \A[^?\#]*?[^?\#./]\.\./                         # "../" that is glued to something
    | \A\.\./[^?\#]*?[^?\#./]/\.\./                   # a path that climbs twice
    """,
    re.VERBOSE | re.IGNORECASE,
)
# A URL and its width or density: https://html.spec.whatwg.org/multipage/images.html#srcset-attributes
_DESCRIPTOR = r"(?-i:\s++(?:\d++[wh]|\d*+\.?\d*+(?<=\d)x))"
_SRCSET = re.compile(
    rf"""
    {_DESCRIPTOR}\s*+,
    | (?: ,\s*+\S++ | {_MEDIA}\S*+ | \A[^\s?]++ ) {_DESCRIPTOR}++\Z  # but not "?q=bulb 60w"
    """,
    re.VERBOSE | re.IGNORECASE,
)
_TEMPLATE_TAG = re.compile(
    r"""
    \{\{[^{}a-z]*+[a-z][^{}]*+\}\}                    # Jinja, Vue, Angular, Handlebars, Go
    | [$\#]\{\s*+[a-z_$][^{}]*+\} | \{\$[^{}]++\}     # JavaScript, JSP, Ruby, Smarty
    | \{%[\s-][^{}]*%\} | <%[^<>]*%> | <\?(?:php|=)   # Django, ERB and ASP, PHP
    """,
    re.VERBOSE | re.IGNORECASE,
)
# Real links have these too. They count only before the query, where resolving would spoil them.
_VARIABLE = re.compile(
    r"""
    \{(?![0-9a-f]{8}-)\s*+(?:[/+]?[a-z_][\w.,:-]*+|\d?)\s*+\}  # {id} and {}, but no GUID
    | \{\Z | \[\[\s*+[a-z_][\w.]*+\s*+\]\] | <[a-z_][\w:]*+>   # {?query}, [[url]], <int:id>
    | %\(\w++\)s | %%\w++%% | ['"]\ \+\ [\w.]++\ \+\ ['"]      # formats, and a piece of a script
    """,
    re.VERBOSE | re.IGNORECASE,
)
_MAX_EXAMINED = 5000
_MAX_SEPARATORS = 200


class Lookalike(Enum):
    """A kind of value that looks like one link and is none. Its value is for messages."""

    SEVERAL = "several links in one string"
    SRCSET = "a srcset"
    PLACEHOLDER = "a template with a placeholder"


def has_template_tag(value: str) -> bool:
    """Whether a template has left *value* unrendered, which it may do in an href too.

    >>> [has_template_tag(value) for value in ("/p/{{ id }}", "${url}", "/q?m={{1,2},{3,4}}")]
    [True, True, False]
    """
    return ("{" in value or "<" in value) and bool(_TEMPLATE_TAG.search(value, 0, _MAX_EXAMINED))


def lookalike_of(value: str) -> Lookalike | None:
    """Judge a stripped *value* by its looks alone.

    >>> [lookalike_of(value).name for value in ("/a, /b", "a.jpg 2x", "/users/{id}")]
    ['SEVERAL', 'SRCSET', 'PLACEHOLDER']
    >>> lookalike_of("/w_1,h_2/a")
    """
    value = value[:_MAX_EXAMINED]
    if has_template_tag(value) or _VARIABLE.search(value.partition("?")[0]):
        return Lookalike.PLACEHOLDER
    if _SRCSET.search(value):
        return Lookalike.SRCSET
    return Lookalike.SEVERAL if _SEVERAL.search(value) else None


def ends_of(value: str) -> Iterator[tuple[str, str]]:
    """Yield what stands before and after each separator that may join links in *value*."""
    for separator in islice(_SEPARATOR.finditer(value), _MAX_SEPARATORS):
        yield value[: separator.start()], value[separator.end() :]
