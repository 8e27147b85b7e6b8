"""The pages of the shop, with the faults that real shops have.

From the second day on it has new boots with a broken link, three cheaper hats, and one tent less.
"""

import re
from typing import NamedTuple
from urllib.parse import parse_qsl, urljoin, urlsplit

CATEGORIES = ("boots", "hats", "scarves", "tents")
COLOURS = ("Amber", "Black", "Coral", "Denim", "Ebony", "Fern", "Grey", "Hazel")
PER_PAGE = 4


class Page(NamedTuple):
    #: The same for every spelling of one page.
    name: str
    html: str


def page_at(origin: str, target: str, day: int = 1) -> Page | None:
    url = urlsplit(urljoin(origin, target))
    path, params = url.path.rstrip("/"), dict(parse_qsl(url.query))
    categories = "|".join(CATEGORIES)
    if not path:
        hrefs = [f"{category}/" for category in CATEGORIES] + ["boots/8"] * (day > 1)
        return Page("home", _layout("Trail Goods", _links(*hrefs)))
    if match := re.fullmatch(f"/({categories})", path):
        return _listing(match[1], params.get("page") == "2", params.get("sort") == "price")
    if day > 1 and path == "/boots/8":
        return _product(origin, "boots", 8, day)
    if match := re.fullmatch(f"/({categories})/([0-7])", path):
        return _product(origin, match[1], int(match[2]), day)
    return None


def _listing(category: str, is_second: bool, by_price: bool) -> Page:
    numbers = sorted(range(len(COLOURS)), reverse=by_price)
    shown = numbers[PER_PAGE:] if is_second else numbers[:PER_PAGE]
    body = "".join(
        f'<li><a href="{n}">{COLOURS[n]}</a> '
        f'<a href="{n}?ref={"row" if n % 2 else "list"}#reviews">Reviews</a>'
        for n in shown
    )
    if category in CATEGORIES[2:]:
        # Without the plugin, this ends the callback before it gets to the second page.
        body += _links("mailto:sizes@shop.example")
    body += _links("?page=2", "?sort=price", "?sort=price&page=2", "?page=2&sort=price")
    # Scrapy looks for <base> in the first 4,096 characters only.
    head = f"<style>{'li { margin: 0 } ' * 300 * is_second}</style><base href='/{category}/'>"
    return Page(f"{category} {is_second} {by_price}", _layout(category.title(), body, head))


def _product(origin: str, category: str, number: int, day: int) -> Page | None:
    if day > 1 and (category, number) == ("tents", 7):
        return None
    price = 90 - 7 * number - (day > 1 and category == "hats" and number < 3) * 20
    other = f"/{category}/{(number + 1) % PER_PAGE + number // PER_PAGE * PER_PAGE}"
    name = f"{(*COLOURS, 'Ivory')[number]} {category}"
    body = (
        f'<div class="product"><h1>{name}</h1><p class="price">${price}</p>'
        f'<img src="/img/{category}-{number}.jpg"></div>'
    )
    ending = "/" if number % 2 else "?utm_source=also-bought"
    spellings = (other + ending, f"{origin}/sale/..{other}", f"{origin}/.{other}")
    return Page(name, _layout(name, body + _links(*spellings)))


def _layout(title: str, body: str, head: str = "") -> str:
    footer = _links("/", "#top", "", "https://social.example/trail-goods", "tel:+15550100")
    footer += _links("javascript:void(0)", "https://shop.example:port/")
    return f"<!doctype html><title>{title}</title>{head}<h2>{title}</h2>{body}<hr>{footer}"


def _links(*hrefs: str) -> str:
    return " ".join(f'<a href="{href.replace("&", "&amp;")}">More</a>' for href in hrefs)
