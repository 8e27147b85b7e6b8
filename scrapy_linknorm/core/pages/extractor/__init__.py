"""Link extractors that resolve as a browser does: ours, and Scrapy's own during a crawl."""
