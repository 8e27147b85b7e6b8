"""Signals for other extensions."""

#: A link leads to no document. Arguments: href, url, reason, source, spider.
link_dropped = object()

#: A request is for a page that is already known. Arguments: request, reason, spider.
link_merged = object()

#: A request waits to see whether another one brings its page. Arguments: request, spider.
link_held = object()

#: A held request is scheduled after all. Arguments: request, spider.
link_released = object()

#: The history has found a page new, changed or gone. Arguments: change, url, before, after, spider.
page_changed = object()
