"""Extractors for assets and sitemaps."""
