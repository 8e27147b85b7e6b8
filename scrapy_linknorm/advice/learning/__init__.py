"""Using the evidence within the crawl that gathers it."""
