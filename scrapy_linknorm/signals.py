"""Signals for other extensions."""

#: A link leads to no document. Arguments: href, url, reason, source, spider.
link_dropped = object()

#: A request is for a page that is already known. Arguments: request, reason, spider.
link_merged = object()
