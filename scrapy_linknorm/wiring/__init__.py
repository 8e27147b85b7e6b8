"""Building the parts of a crawl, and connecting them with Scrapy's components."""
