"""What happens to each item that a spider yields."""

from collections.abc import Callable
from typing import Any

from scrapy.http import Response

from ..pages.page import Page
from ..pages.registry import Pages
from ..report.reporter import Reporter
from ..runtime.meta import is_opted_out
from ..settings import Config
from ..urls.escaping import escape_for_request
from ..urls.keys import stored_key
from ..urls.lookalikes import Lookalike, has_template_tag
from ..urls.stored import Kind, kind_of, stored_absolute
from .breakage import Breakage
from .fields import Change, LinkFields, LinkRewriter
from .origins import Origins


class Items:
    def __init__(
        self, config: Config, reporter: Reporter, pages: Pages, origins: Origins, breakage: Breakage
    ) -> None:
        self._pages = pages
        self._config = config
        self._reporter = reporter
        self._origins = origins
        self._breakage = breakage
        self.fields = LinkFields(self._config.item_fields, self._config.excluded_item_fields)
        forces_https = "force_https" in self._config.domains.in_use
        self._edits_absolute_urls = forces_https or self._config.canonical_items

    def process(self, item: Any, response: Response | None) -> Any:
        """Return *item*, or a copy with its links resolved."""
        return self.rewrite(item, response)[0]

    def rewrite(
        self, item: Any, response: Response | None, spare: Callable[[object], bool] | None = None
    ) -> tuple[Any, list[Change]]:
        """Resolve the links of *item*: in place but for what to *spare*, if that is given."""
        if response is None or (response.request and is_opted_out(response.meta)):
            return item, []
        rewriter = LinkRewriter(
            self.fields,
            lambda value, field: self._replace(value, field, response),
            self._reporter.unwritable_field,
            keep_positions=self._config.keep_item_positions,
            in_place_except=spare,
        )
        item = rewriter.rewrite(item)
        self._breakage.note(item, rewriter.changes, response)
        return item, rewriter.changes

    def _replace(self, value: str, field: str, response: Response) -> str | None:
        self._reporter.item_field(field)
        page = self._pages.of(response)
        kind = kind_of(value)
        if lookalike := self._lookalike(value, kind, page, response):
            self._reporter.lookalike(field, value, lookalike)
            return value
        if kind is Kind.ABSOLUTE:
            url = stored_absolute(value, page.resolver) if self._edits_absolute_urls else value
        elif kind is Kind.JUNK:
            route, reason = page.resolver.resolve(value, to_fetch=False)
            if reason and self._config.keep_item_junk:
                self._reporter.count("linknorm/item_values_kept")
                return value
            if reason or not route:
                page.drop(value, route, reason or "", field)
                return None
            url = route
        elif absolute := self._resolved(value, kind, field, page, response):
            url = absolute
        else:
            return value
        if page.hrefs:
            page.hrefs.keep(escape_for_request(url) or url)
        if self._config.canonical_items:
            url = stored_key(url, page.domains.for_url(url))
        if url != value:
            self._reporter.item_link(response.url, value, url, field)
        return url

    def _lookalike(
        self, value: str, kind: Kind, page: Page, response: Response
    ) -> Lookalike | None:
        # Most absolute URLs stay as they are in any case, and need no look at the page.
        is_left_alone = kind is Kind.ABSOLUTE and not self._edits_absolute_urls
        if is_left_alone and " " not in value and not has_template_tag(value):
            return None
        found = page.lookalike(value)
        # Prose and data: URLs have separators too.
        if found is Lookalike.SEVERAL and (
            is_left_alone or (kind is Kind.NO_LINK and not page.has_link(value))
        ):
            return None
        # The page that sent a carried link has vouched for it.
        return None if not found or self._origins.look_up(value, response)[1] else found

    def _resolved(
        self, value: str, kind: Kind, field: str, page: Page, response: Response
    ) -> str | None:
        is_carried, url = self._origins.look_up(value, response)
        if url:
            return stored_absolute(url, page.resolver)
        if kind is Kind.RELATIVE or page.has_link(value):
            if is_carried:
                self._reporter.origin_unknown(field, value)
                return None
            if url := page.resolver_for(value).resolve(value, to_fetch=False)[0]:
                return url
        self._reporter.no_link(field, value)
        return None
