"""A Scrapy project that crawls a messy shop, which it serves itself."""
