"""Scrapy's privates and versions, patches, meta keys, files and the clock."""
