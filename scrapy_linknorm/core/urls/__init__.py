"""Resolving, keys and flags, as pure functions that do not import Scrapy."""
