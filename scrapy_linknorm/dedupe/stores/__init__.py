"""Where a crawl remembers its requests: one interface, in base.py, and its back ends."""
