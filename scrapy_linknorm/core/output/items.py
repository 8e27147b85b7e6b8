"""What happens to each item that a spider yields."""

import logging
import re
from collections.abc import Callable, Container
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from scrapy.crawler import Crawler
from scrapy.http import Response

from ..compat.engine import pipelines_of
from ..meta import is_opted_out
from ..pages.page import Page
from ..pages.registry import Pages
from ..report.reporter import Reporter
from ..settings import Config
from ..urls.escaping import escape_for_request
from ..urls.keys import stored_key
from ..urls.lookalikes import Lookalike, has_template_tag
from ..urls.masking import quoted
from ..urls.resolving import OTHER_SCHEME
from ..urls.stored import Kind, is_contact_for, kind_of, stored_absolute
from .breakage import Breakage
from .fields import SCALARS, Change, LinkFields, LinkRewriter, Place
from .origins import Origins
from .twins import Twin, Twins

if TYPE_CHECKING:
    from .notices import Notices

_MAX_NAMED = 100
_PLAIN_URL = re.compile(r"https?://[\w./?=&%:#+-]+")


class Items:
    """Resolves the link fields of items.

    A value is first judged by its looks alone, and then goes one of three ways:

    - An absolute URL stays, unless a flag or a setting edits it.
    - Junk such as ``#`` is removed, unless it is data.
    - Anything else is resolved if it is one link, and the base of its own page is known.
    """

    def __init__(
        self,
        crawler: Crawler,
        config: Config,
        reporter: Reporter,
        pages: Pages,
        origins: Origins,
        breakage: Breakage,
        twins: Twins,
    ) -> None:
        self._crawler = crawler
        self._config = config
        self._reporter = reporter
        self._pages = pages
        self._origins = origins
        self._breakage = breakage
        self._twins = twins
        self.fields = LinkFields(config.item_fields, config.excluded_item_fields)
        #: The link fields that the log has named.
        self._named: set[str] = set()
        self._edits_absolute_urls = "force_https" in config.domains.in_use or config.canonical_items

    def process(self, item: Any, response: Response | None) -> Any:
        """Return *item*, or a copy with its links resolved."""
        if self._is_finished(item):
            self._breakage.note(item, [])
            return item
        return self.rewrite(item, response)[0]

    def _is_finished(self, item: Any) -> bool:
        """Whether it is a flat dict whose links are plain web URLs, which is quick to tell."""
        if type(item) is not dict or self._edits_absolute_urls or self._reporter.listeners:
            return False
        for name, value in item.items():
            if type(value) not in SCALARS:
                return False
            if name in self._named:
                if not (type(value) is str and _PLAIN_URL.fullmatch(value)):
                    return False
            elif name in self.fields:
                return False
        return True

    def rewrite(
        self, item: Any, response: Response | None, spare: Callable[[object], bool] | None = None
    ) -> tuple[Any, list[Change]]:
        """Resolve the links of *item*: in place but for what to *spare*, if that is given."""
        if response is None or (response.request and is_opted_out(response.meta)):
            return item, []
        rewriter = LinkRewriter(
            self.fields,
            partial(self._new_value, response),
            self._warn_of_unwritable,
            keep_positions=self._config.keep_item_positions,
            downloaded=self._downloaded,
            in_place_except=spare,
        )
        item = rewriter.rewrite(item)
        if rewriter.copies and not spare:
            self._twins.add(item, [Twin(*pair) for pair in rewriter.copies], response)
        self._breakage.note(item, rewriter.changes)
        return item, rewriter.changes

    @cached_property
    def _notices(self) -> "Notices":
        from .notices import Notices

        return Notices(self._reporter)

    @cached_property
    def _downloaded(self) -> Container[str]:
        """The fields that the crawl's media pipelines may read."""
        names = set()
        for pipeline in pipelines_of(self._crawler) if self._crawler.crawling else ():
            method = getattr(pipeline, "get_media_requests", None)
            if method and not str(method.__module__).startswith("scrapy."):
                # There is no telling which fields a method of the user's reads.
                return self.fields
            if method:
                # An images pipeline has both.
                field = getattr(pipeline, "files_urls_field", "")
                names.add(getattr(pipeline, "images_urls_field", field))
        return names

    def _warn_of_unwritable(self, field: str, error: Exception) -> None:
        message = "Item field %s stays unresolved: %s"
        self._reporter.notice("unwritable_item_fields", field, message, field, error)

    def _new_value(self, response: Response, value: str, place: Place) -> str | None:
        """Return what is to stand in the place of *value*."""
        if place.field not in self._named and len(self._named) < _MAX_NAMED:
            self._named.add(place.field)
            message = "Item field %s is taken as a link (see LINKNORM_ITEM_FIELDS_EXCLUDE)"
            self._reporter.log(logging.INFO, message, quoted(place.field))
        match kind_of(value):
            case Kind.ABSOLUTE:
                return self._for_absolute(value, place.field, self._pages.of(response))
            case Kind.JUNK:
                return self._for_junk(value, place, response)
            case kind:
                return self._for_relative(value, kind, place.field, response)

    def _for_absolute(self, value: str, field: str, page: Page) -> str | None:
        if field in self._downloaded and page.contents.leads_to_the_disk(value):
            page.drop(value, value, OTHER_SCHEME, field)
            return None
        # Most absolute URLs stay as they are in any case, and need no look at the page.
        if self._edits_absolute_urls or " " in value or has_template_tag(value):
            found = page.contents.lookalike(value)
            # One URL may well hold a second one.
            if found and (self._edits_absolute_urls or found is not Lookalike.SEVERAL):
                self._notices.lookalike(field, value, found)
                return value
        return self._stored(value, value, field, page)

    def _for_junk(self, value: str, place: Place, response: Response) -> str | None:
        page = self._pages.of(response)
        if found := page.contents.lookalike(value):
            self._notices.lookalike(place.field, value, found)
            return value
        if self._origins.may_lack_a_base(value, response):
            return value
        route, reason = page.resolver.resolve(value, to_fetch=False)
        if route and not reason:
            return self._stored(value, route, place.field, page)
        if self._config.keep_item_junk or is_contact_for(value, *place):
            self._reporter.count("linknorm/item_values_kept")
            return value
        page.drop(value, route, reason or "", place.field)
        return None

    def _for_relative(self, value: str, kind: Kind, field: str, response: Response) -> str:
        origin = self._origins.of(value, response)
        page = origin.page or self._pages.of(response)
        if origin.url:
            return self._stored(value, origin.url, field, page)
        is_a_link = kind is Kind.RELATIVE or page.contents.has_link(value)
        found = page.contents.lookalike(value)
        # Prose has separators too.
        if found and (is_a_link or found is not Lookalike.SEVERAL):
            self._notices.lookalike(field, value, found)
        elif not is_a_link:
            self._notices.no_link(field, value)
        elif origin.missing_base:
            self._notices.unknown_base(field, value, origin.missing_base)
        elif origin.page is None:
            self._notices.unknown_page(field, value)
        elif url := page.item_url(value):
            return self._stored(value, url, field, page)
        else:
            self._notices.no_link(field, value)
        return value

    def _stored(self, value: str, url: str, field: str, page: Page) -> str:
        """Return the form in which *url*, to which *value* leads, goes into the item."""
        if self._edits_absolute_urls:
            url = stored_absolute(url, page.resolver)
        if page.hrefs:
            page.hrefs.keep(escape_for_request(url) or url)
        if self._config.canonical_items:
            url = stored_key(url, page.domains.for_url(url))
        if url != value:
            self._reporter.count("linknorm/resolved/items")
            for listener in self._reporter.listeners:
                listener.link_settled(page.url, value, url, "kept", None, field)
        return url
