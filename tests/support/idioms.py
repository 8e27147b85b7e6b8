"""A shop and a spider for it, both put together from the usual idioms by a seed.

The shop has two list pages with two hats each. A hat's page may lead to one extra: a gallery in
another folder, or a review in a JSON API on another host.
"""

import json
import posixpath
import random
from dataclasses import make_dataclass
from types import SimpleNamespace
from urllib.parse import urljoin, urlsplit

import attrs
from itemadapter import ItemAdapter
from scrapy import Field, Item, Request, Spider
from scrapy.linkextractors import LinkExtractor
from scrapy.spiders import CrawlSpider, Rule

from .crawling import Start
from .server import NOT_FOUND, Reply, redirect
from .services import PROXY, ProxyMiddleware, download, unwrap, wrap

SHOP = "https://shop.example.com"
API = "https://api.example.com"
LISTS = {f"{SHOP}/shop/hats/": [1, 2], f"{SHOP}/shop/hats/pages/2": [3, 4]}
FIRST_LIST, SECOND_LIST = LISTS

#: Each part is drawn by itself. A choice that is named twice is drawn twice as often.
PARTS = {
    # The site
    "hrefs": ["relative", "relative", "from the root", "absolute"],
    "base": [None, None, "relative", "absolute"],
    "this_page": ["#", "", "a link"],
    "query": ["", "?ref=https://news.example.org/"],
    "colours": [False, True],
    "email": [False, False, True],
    "extra": [None, "gallery", "review"],
    "json_type": ["application/json", "text/html", "text/plain", "application/octet-stream"],
    # The spider
    "start": ["start_urls", "redirected", "filtered"],
    "requests": ["follow", "follow_all", "urljoin", "by hand", "extractor", "rules"],
    "callbacks": ["generator", "list", "async generator", "coroutine"],
    "item": ["dict", "Item", "dataclass", "attrs"],
    "carry": [None, "cb_kwargs", "meta", "meta afterwards"],
    "carry_as": ["item", "hat"],
    "yields_row_first": [False, True],
    "fetches_extra": ["inline", "into the item", "as an item"],
    "proxy": [None, None, None, "spider", "middleware", "middleware that restores the URL"],
    # The plugin's flags
    "json_base_url": [False, True],
    "page_url_param": [False, True],
}


def draw(seed):
    rng = random.Random(seed)
    plan = SimpleNamespace(**{part: rng.choice(choices) for part, choices in PARTS.items()})
    if plan.proxy and plan.start == "redirected":
        # A service follows redirects itself, and no spider learns where they led.
        plan.start = "start_urls"
    if not plan.carry:
        plan.yields_row_first = False
    plan.sees_proxy_url = plan.proxy in ("spider", "middleware")
    return plan


def settings_for(plan):
    domains = {}
    if plan.json_base_url and plan.extra == "review":
        domains[urlsplit(API).hostname] = {"json_base_url": f"{SHOP}/"}
    if plan.page_url_param and plan.proxy:
        domains[urlsplit(PROXY).hostname] = {"page_url_param": "url"}
    has_middleware = plan.proxy not in (None, "spider")
    return {
        "LINKNORM_DOMAINS": domains,
        "ITEM_PIPELINES": {SetsId: 100},
        "DOWNLOADER_MIDDLEWARES": {ProxyMiddleware: 50} if has_middleware else {},
        "PROXY_RESTORES_URL": not plan.sees_proxy_url,
    }


class Shop:
    """The site, which also knows what a crawl of it has to give."""

    def __init__(self, plan):
        self.plan = plan
        self.pages = {f"{SHOP}/hats": redirect(FIRST_LIST)}
        #: All that the site's links lead to, be it a page or a picture.
        self.urls = set()
        #: For each link as it is written, what an item may have in its place.
        self.allowed = {"#": {"#", None}}
        self.item_names = set()
        for url, numbers in LISTS.items():
            self.add_list(url, numbers)

    def __call__(self, url):
        return self.pages.get(unwrap(url), NOT_FOUND)

    def add_list(self, url, numbers):
        plan = self.plan
        # With any other base, "#" would not be page 1.
        page = Page(self, url, base=plan.base and FIRST_LIST)
        pager = [page.to(url) if plan.this_page == "a link" else plan.this_page]
        # No link leads back, for it would make up for a first page that was lost.
        pager += [page.to(SECOND_LIST)] if url == FIRST_LIST else []
        for href in pager:
            page.add(f'<a class="pager" href="{href}">page</a>')
        for n in numbers:
            hat = f"{SHOP}/shop/hats/p/{n}{plan.query}"
            thumb = page.link(f"{SHOP}/shop/hats/thumbs/{n}.jpg")
            page.add(f'<p id="{n}"><a class="hat" href="{page.to(hat)}"><img src="{thumb}"></a>')
            self.add_hat(hat, n)
            if plan.yields_row_first or not plan.carry:
                self.item_names.add(f"row {n}")

    def add_hat(self, url, n):
        plan = self.plan
        bases = {"relative": "/static/v2/", "absolute": f"{SHOP}/static/v2/"}
        page = Page(self, url, base=bases.get(plan.base))
        page.add(f'<h1>hat {n}</h1><img src="{page.link(f"{SHOP}/shop/photos/{n}.jpg")}">')
        self.item_names.add(f"hat {n}")
        if plan.colours:
            red, blue = (page.link(f"{SHOP}/shop/colours/{n}-{c}.html") for c in ("red", "blue"))
            for colour, href in {"red": red, "green": "#", "blue": blue}.items():
                page.add(f'<a class="colour" href="{href}">{colour}</a>')
        if plan.email:
            page.add('<a class="email" href="mailto:a@example.com">write</a>')
        if plan.extra:
            extra = self.add_gallery(n) if plan.extra == "gallery" else self.add_review(n)
            page.add(f'<a class="extra" href="{page.to(extra)}">more</a>')
            if plan.fetches_extra == "as an item":
                self.item_names.add(f"extra {n}")

    def add_gallery(self, n):
        page = Page(self, f"{SHOP}/media/gallery/{n}")
        href = page.link(f"{SHOP}/media/gallery/big-{n}.png")
        page.add(f'<h1>extra {n}</h1><img src="{href}">')
        if self.plan.fetches_extra == "inline":
            # The plugin need not know of a page that the callback fetched by itself.
            self.allowed[href].add(href)
        return page.url

    def add_review(self, n):
        plan = self.plan
        links = {"url": f"/reviews/{n}", "seo_url": f"fine-hat-{n}", "next_url": ""}
        for href in links.values():
            url = urljoin(SHOP, href) if href else None
            self.urls.add(url)
            self.allowed[href] = {url if plan.json_base_url else href}
            if plan.fetches_extra == "inline" or plan.sees_proxy_url:
                self.allowed[href].add(href)
        url = f"{API}/v1/reviews/{n}"
        body = json.dumps({"name": f"extra {n}"} | links)
        self.pages[url] = Reply(body, content_type=plan.json_type)
        return url


class Page:
    """An HTML page of the shop, while it is written."""

    def __init__(self, shop, url, base=None):
        self.shop, self.plan, self.url = shop, shop.plan, url
        self.base = urljoin(url, base or "")
        self.is_base_known = (
            not self.plan.sees_proxy_url or self.plan.page_url_param or base == self.base
        )
        shop.pages[url] = f'<base href="{base}">' if base else ""

    def add(self, html):
        self.shop.pages[self.url] += html

    def link(self, url):
        """Return the href of something that the spider stores in an item."""
        href = self._href(url)
        self.shop.urls.add(url)
        self.shop.allowed[href] = {url if self.is_base_known else href}
        return href

    def to(self, url):
        """Return the href of a page that the spider fetches."""
        # Scrapy would join a relative link to the proxy's URL.
        needs_absolute = self.plan.sees_proxy_url and self.plan.requests != "by hand"
        return url if needs_absolute else self._href(url)

    def _href(self, url):
        if self.plan.hrefs == "absolute" or not url.startswith(SHOP):
            return url
        if self.plan.hrefs == "from the root":
            return url.removeprefix(SHOP)
        folder, name = posixpath.split(urlsplit(url).path)
        way = posixpath.relpath(folder, posixpath.dirname(urlsplit(self.base).path))
        query = "".join(url.partition("?")[1:])
        return (f"{way}/{name}".removeprefix("./") or "./") + query


FIELDS = "name id row_id thumb_url photo_url colours colour_urls email_link extra_url".split()
ITEM_TYPES = {
    "dict": dict,
    "Item": type("Hat", (Item,), {name: Field() for name in FIELDS}),
    "dataclass": make_dataclass("Hat", [(name, object, None) for name in FIELDS]),
    "attrs": attrs.make_class("Hat", {name: attrs.field(default=None) for name in FIELDS}),
}


class SetsId:
    def process_item(self, item, spider=None):
        adapter = ItemAdapter(item)
        adapter["id"] = f"id of {adapter['name']}"
        return item


class Hats:
    """What the spider does. Its callbacks are generators, until spider_for restyles them."""

    name = "test"
    plan = None

    def parse(self, response):
        if self.plan.start == "filtered":
            # The start page counts as seen, so its rows have to be taken now.
            yield from Hats.rows(self, response)
        elif self.plan.requests != "rules":
            yield from self.requests(response, "a.pager", self.rows)

    def rows(self, response):
        plan = self.plan
        for row in response.css("p"):
            n = row.attrib["id"]
            item = ITEM_TYPES[plan.item](name=f"row {n}", thumb_url=row.css("img").attrib["src"])
            if plan.yields_row_first or not plan.carry:
                yield item
            if plan.carry or plan.requests != "rules":
                yield from self.requests(response, f"[id='{n}'] a", self.hat, plan.carry and item)
        if plan.requests != "rules":
            yield from self.requests(response, "a.pager", self.rows)

    def hat(self, response, **kwargs):
        item = self.read_hat(response, kwargs)
        if self.plan.extra and self.plan.fetches_extra == "into the item":
            yield from self.requests(response, "a.extra", self.extra, item)
        else:
            yield item
            yield from self.requests(response, "a.extra", self.extra)

    async def hat_with_inline_download(self, response, **kwargs):
        item = self.read_hat(response, kwargs)
        (request,) = self.requests(response, "a.extra", None)
        extra = await download(self.crawler, request)
        ItemAdapter(item)["extra_url"] = self.read_extra(extra)["url"]
        yield item

    def extra(self, response, **kwargs):
        if item := self.carried(response, kwargs):
            ItemAdapter(item)["extra_url"] = self.read_extra(response)["url"]
        yield item or self.read_extra(response)

    def read_hat(self, response, kwargs):
        item = self.carried(response, kwargs) or ITEM_TYPES[self.plan.item]()
        if self.plan.yields_row_first:
            row = ItemAdapter(item)
            item = ITEM_TYPES[self.plan.item](row_id=row.get("id"), thumb_url=row["thumb_url"])
        ItemAdapter(item).update(
            name=response.css("h1::text").get(),
            photo_url=response.css("img::attr(src)").get(),
            colours=response.css("a.colour::text").getall(),
            colour_urls=response.css("a.colour::attr(href)").getall(),
            email_link=response.css("a.email::attr(href)").get(),
        )
        return item

    def read_extra(self, response):
        if self.plan.extra == "review":
            return json.loads(response.body)
        return {"name": response.css("h1::text").get(), "url": response.css("img").attrib["src"]}

    def requests(self, response, css, callback, item=None):
        """Yield a request for each link that *css* selects, which carries *item* if given."""
        way = item and (self.plan.carry or "cb_kwargs")
        options = {"callback": callback}
        if way in ("cb_kwargs", "meta"):
            options[way] = {self.plan.carry_as: item}
        for request in self.follow(response, css, options):
            if way == "meta afterwards":
                request.meta[self.plan.carry_as] = item
            yield self.through_proxy(request)

    def follow(self, response, css, options):
        hrefs = response.css(f"{css}::attr(href)").getall()
        match self.plan.requests:
            case "follow":
                return [response.follow(href, **options) for href in hrefs]
            case "follow_all":
                return response.follow_all(css=css, **options)
            case "urljoin":
                return [Request(response.urljoin(href), **options) for href in hrefs]
            case "by hand":
                base = urljoin(unwrap(response.url), response.css("base::attr(href)").get(""))
                return [Request(urljoin(base, href), **options) for href in hrefs]
            case "extractor" | "rules":
                links = LinkExtractor(restrict_css=css).extract_links(response)
                return [Request(link.url, **options) for link in links]

    def through_proxy(self, request, response=None):
        return request.replace(url=wrap(request.url)) if self.plan.proxy == "spider" else request

    def carried(self, response, kwargs):
        return kwargs.get(self.plan.carry_as) or response.meta.get(self.plan.carry_as)


def in_style(style, generator):
    def as_list(self, response, **kwargs):
        return list(generator(self, response, **kwargs))

    async def as_async_generator(self, response, **kwargs):
        for output in generator(self, response, **kwargs):
            yield output

    async def as_coroutine(self, response, **kwargs):
        return list(generator(self, response, **kwargs))

    styles = {"list": as_list, "async generator": as_async_generator, "coroutine": as_coroutine}
    return styles.get(style, generator)


def spider_for(plan):
    start = f"{SHOP}/hats" if plan.start == "redirected" else FIRST_LIST
    body = {"plan": plan, "start_urls": [wrap(start) if plan.proxy == "spider" else start]}
    for name in ("parse", "rows", "hat", "extra"):
        body[name] = in_style(plan.callbacks, getattr(Hats, name))
    if plan.extra and plan.fetches_extra == "inline":
        body["hat"] = Hats.hat_with_inline_download
    if plan.start == "filtered":
        body |= {"start": Start.start, "start_requests": Start.start_requests}
    if plan.requests != "rules":
        return type("Generated", (Hats, Spider), body)

    def rule(css, callback, **options):
        extractor = LinkExtractor(restrict_css=css)
        return Rule(extractor, callback, process_request="through_proxy", **options)

    # A rule cannot hand on a row, so a spider that carries one requests the hats itself.
    body["rules"] = [rule("a.pager", "rows", follow=True)]
    body["rules"] += [] if plan.carry else [rule("a.hat", "hat")]
    body["parse_start_url"] = body["parse"]
    return type("Generated", (Hats, CrawlSpider), body)
