"""Settings that several tests crawl with."""

# Downloads wait for the spider, so that no test depends on how far they get ahead of it.
LEARN = {"LINKNORM_LEARN": True, "CONCURRENT_REQUESTS": 2, "SCRAPER_SLOT_MAX_ACTIVE_SIZE": 1}
IN_ORDER = {
    "SCHEDULER_MEMORY_QUEUE": "scrapy.squeues.FifoMemoryQueue",
    "SCHEDULER_DISK_QUEUE": "scrapy.squeues.PickleFifoDiskQueue",
}
PRUNE = {"LINKNORM_PRUNE": True}
PAUSE = {"CLOSESPIDER_PAGECOUNT": 6, "CONCURRENT_REQUESTS": 2}
