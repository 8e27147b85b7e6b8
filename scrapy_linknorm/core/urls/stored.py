"""Telling what a value in a link field is. Spiders put more than links there."""

import re
from enum import Enum, auto

from .resolving import Resolver
from .whatwg import PADDING, WEB_PREFIXES, join

_SCHEME = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]*+:")
_JUNK = re.compile(r"#|(?:mailto|tel|javascript):|data:[^,]*+,?\Z|\Z", re.IGNORECASE)
_START_OF_A_PATH = ("/", "./", "../", "?")
_PLACEHOLDERS = frozenset(
    """n/a #n/a n.a. na n/d nan nil none null undefined unknown missing unavailable empty tba tbd
    todo true false yes no""".split()
)
# A number, price, date or telephone number; or nothing but punctuation, such as "--".
_NUMBER = re.compile(r"[\W\d_]*+")
# An XPath or a CSS selector; or a piece of a template, of markup, of a style or of JSON.
_CODE = re.compile(
    r"::|/@\w+\Z|\[@|\(\)|//\*|\A//\w+(?:[\[/]|\Z)(?<!localhost/)"
    r'|\{\{|\$\{|\A(?:<\w|url\(|\[?\{")'
)
_ADDRESS = re.compile(r"[\w.+-]*+@(?!\d+(?:\.\d+)?x\.)[\w.-]++(?::|\Z)")
_HOST = re.compile(r"(?:[\w-]++\.)*([\w-]++)(:\d++)?(?:[/?#]|\Z)")
_IP_ADDRESS = re.compile(r"\d{1,3}(?:\.\d{1,3}){3}(?![\w.])")
_GENERIC_TLDS = frozenset(
    """com org net edu gov mil int info biz name app dev shop store online site xyz blog cloud tech
    example test invalid local onion""".split()
)
# Two letters are a country's domain, unless they are a common file extension.
_SHORT_EXTENSIONS = frozenset("js md py sh gz xz ps ts rb rs cc do go so db".split())
_WORD = re.compile("[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_CONTACT_FIELDS = {
    "mailto": re.compile("[a-z]*mail(?:s|to|address)?"),
    "tel": re.compile("[a-z]*(?:phone|fon)(?:s|number)?|tels?|mobile|cell|call|fax|hotline"),
}


class Kind(Enum):
    """What a value in a link field is, by its looks."""

    #: Empty, anchor-only, or of a scheme that holds no document.
    JUNK = auto()
    ABSOLUTE = auto()
    RELATIVE = auto()
    #: Prose, a placeholder, a number, a bare host or an address.
    NO_LINK = auto()


def kind_of(value: str) -> Kind:
    """Judge *value* by its looks alone.

    >>> [kind_of(value).name for value in ("tel:1", "s3://b/k", "p/1", "N/A", "example.com")]
    ['JUNK', 'ABSOLUTE', 'RELATIVE', 'NO_LINK', 'NO_LINK']
    """
    if value.startswith(WEB_PREFIXES):
        return Kind.ABSOLUTE
    text = value.strip(PADDING)
    if len(text) < len("unavailable ") and text.lower() in _PLACEHOLDERS:
        return Kind.NO_LINK
    if _JUNK.match(text):
        return Kind.JUNK
    if text.startswith(_START_OF_A_PATH):
        return Kind.NO_LINK if _CODE.search(text) else Kind.RELATIVE
    if lacks_scheme(text):
        return Kind.NO_LINK
    if scheme := _SCHEME.match(text):
        return Kind.NO_LINK if text.startswith((" ", ":"), scheme.end()) else Kind.ABSOLUTE
    is_word = text.isalpha() and not text.islower()
    is_prose = len(text.partition("?")[0].split(maxsplit=1)) > 1
    is_number = text.isprintable() and _NUMBER.fullmatch(text) and not text.endswith("/")
    if is_word or is_prose or is_number or _ADDRESS.match(text) or _CODE.search(text):
        return Kind.NO_LINK
    return Kind.RELATIVE


def is_contact_for(value: str, *names: str) -> bool:
    """Whether *value* is an address or a telephone number in a field that is named for one.

    >>> [is_contact_for("mailto:a@example.com", name) for name in ("emailLink", "link")]
    [True, False]
    """
    scheme, _, rest = value.strip(PADDING).partition(":")
    fitting = _CONTACT_FIELDS.get(scheme.lower())
    words = (word.lower() for name in names for word in _WORD.findall(name))
    return bool(fitting and rest and any(map(fitting.fullmatch, words)))


def lacks_scheme(href: str) -> bool:
    """Whether *href* starts with a host, so that it is an absolute URL but for its scheme.

    >>> [lacks_scheme(href) for href in ("www.example.com/a", "localhost:80", "index.php/a")]
    [True, True, False]
    """
    text = href.strip(PADDING)[:300].lower()
    if not (host := _HOST.match(text)):
        return False
    last_label, port = host.groups()
    if last_label == "localhost" or _IP_ADDRESS.match(text):
        return True
    if host.start(1) == 0:
        return False
    is_country = len(last_label) == 2 and last_label.isalpha()
    return (
        bool(port)
        or text.startswith("www.")
        or last_label in _GENERIC_TLDS
        or (is_country and last_label not in _SHORT_EXTENSIONS)
    )


def stored_absolute(value: str, resolver: Resolver) -> str:
    """Return an absolute URL as it is written, unless ``force_https`` changes it."""
    if resolver.forces_https and (url := join(value)) and url.startswith("http://"):
        forced = resolver.apply_flags(url, to_fetch=False)[0]
        if forced and forced != url:
            return forced
    return value
