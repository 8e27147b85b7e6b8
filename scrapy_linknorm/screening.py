"""What happens to each request and item that a spider yields."""

from typing import Any

from scrapy import Request
from scrapy.http import Response

from .context import Context
from .items import LinkFields, LinkRewriter
from .page import Page
from .redirects import disown_redirects
from .request import PLACEHOLDER, LinkRequest, is_opted_out
from .urls.escaping import escape_for_request
from .urls.keys import key_of
from .urls.whatwg import WEB_PREFIXES


class Screening:
    def __init__(self, context: Context) -> None:
        config = context.config
        self._context = context
        self._reporter = context.reporter
        self._fields = LinkFields(config.item_fields, config.excluded_item_fields)
        self._edits_urls = bool(config.domains.in_use & {"force_https", "max_segment_repeats"})
        handlers = context.crawler.settings.getwithbase("DOWNLOAD_HANDLERS")
        schemes = [*config.schemes, *(name for name, cls in handlers.items() if cls)]
        self._downloadable = tuple(f"{scheme}:" for scheme in schemes)

    def request(self, request: Request, response: Response | None) -> Request | None:
        if request.url == PLACEHOLDER:
            return None
        meta = request.meta
        if isinstance(request, LinkRequest):
            checked = self._context.resolved(request, self._page(response))
        elif meta and (is_opted_out(meta) or meta.get("verbatim_url")):
            checked = request
        elif self._edits_urls or not request.url.startswith(self._downloadable):
            checked = self._checked(request, self._page(response))
        else:
            checked = request
        if checked is None:
            return None
        if meta and is_opted_out(meta):
            return checked
        if meta:
            disown_redirects(checked.meta)
        if response is not None:
            self._reporter.count("linknorm/resolved/requests")
            if checked.cb_kwargs or "item" in meta:
                self._resolve_carried_items(checked, response)
            if link_log := self._reporter.link_log:
                hrefs = self._page(response).hrefs
                href = hrefs.use(checked.url) if hrefs else checked.url
                depth = response.meta.get("depth", 0) if response.request else 0
                link_log.track(checked, response.url, href, depth + 1)
        return checked

    def item(self, item: Any, response: Response | None, *, in_place: bool = False) -> Any:
        if response is None or (response.request and is_opted_out(response.meta)):
            return item
        rewriter = LinkRewriter(
            self._fields,
            lambda href, field: self._item_link(href, field, response),
            self._reporter.unwritable_field,
            in_place=in_place,
        )
        return rewriter.rewrite(item)

    def finish(self, response: Response | None) -> None:
        """Log the links that were resolved but never yielded, such as those a rule denies."""
        link_log = self._reporter.link_log
        if link_log and response and (page := self._context.existing_page(response)) and page.hrefs:
            for url, href in page.hrefs.take_unused():
                link_log.write(page.url, href, url, "dropped", "not_followed")

    def _page(self, response: Response | None) -> Page:
        return self._context.no_page if response is None else self._context.page(response)

    def _checked(self, request: Request, page: Page) -> Request | None:
        """Check a request that the spider may have built itself."""
        url: str | None = request.url
        if request.url.startswith(WEB_PREFIXES):
            url, reason = page.resolver.apply_flags(request.url)
            if reason:
                page.drop(page.hrefs.use(request.url) if page.hrefs else url, url, reason)
                return None
            if url and url != request.url and page.hrefs:
                page.hrefs.note(url, page.hrefs.use(request.url))
        elif not request.url.startswith(self._downloadable):
            # Request() takes anything with "://" in it, such as "/go?to=http://example.com".
            url = page.request_url(request.url)
        if url is None:
            return None
        return request if url == request.url else request.replace(url=url)

    def _resolve_carried_items(self, request: Request, response: Response) -> None:
        for name, value in request.cb_kwargs.items():
            request.cb_kwargs[name] = self.item(value, response, in_place=True)
        if "item" in request.meta:
            request.meta["item"] = self.item(request.meta["item"], response, in_place=True)

    def _item_link(self, href: str, field: str, response: Response) -> str | None:
        self._reporter.item_field(field)
        page = self._context.page(response)
        url, reason = page.resolver.resolve(href, to_fetch=False)
        if reason or not url:
            page.drop(href, url, reason or "", field)
            return None
        if page.hrefs:
            page.hrefs.keep(escape_for_request(url) or url)
        if self._context.config.canonical_items:
            url = key_of(url, page.domains.for_url(url))
        if url != href:
            self._reporter.item_link(response.url, href, url, field)
        return url
