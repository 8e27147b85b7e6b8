"""Scrapy's privates, and what differs between its versions."""
