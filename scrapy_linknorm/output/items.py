"""What happens to each item that a spider yields."""

from typing import Any

from scrapy.http import Response

from ..context import Context
from ..meta import is_opted_out
from ..urls.escaping import escape_for_request
from ..urls.keys import key_of
from .fields import LinkFields, LinkRewriter


class Items:
    def __init__(self, context: Context) -> None:
        config = context.config
        self._context = context
        self._reporter = context.reporter
        self._fields = LinkFields(config.item_fields, config.excluded_item_fields)

    def process(self, item: Any, response: Response | None, *, in_place: bool = False) -> Any:
        if response is None or (response.request and is_opted_out(response.meta)):
            return item
        rewriter = LinkRewriter(
            self._fields,
            lambda href, field: self._item_link(href, field, response),
            self._reporter.unwritable_field,
            in_place=in_place,
        )
        return rewriter.rewrite(item)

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
