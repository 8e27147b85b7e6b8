"""Settings that several tests crawl with."""

# Downloads wait for the spider, so that no test depends on how far they get ahead of it.
# Some versions of Scrapy delay each callback by 0.1 s, in which a small site can be fetched whole.
IN_STEP = {"SCRAPER_SLOT_MAX_ACTIVE_SIZE": 1}
LEARN = {"LINKNORM_LEARN": True, "CONCURRENT_REQUESTS": 2} | IN_STEP
IN_ORDER = {
    "SCHEDULER_MEMORY_QUEUE": "scrapy.squeues.FifoMemoryQueue",
    "SCHEDULER_DISK_QUEUE": "scrapy.squeues.PickleFifoDiskQueue",
}
PRUNE = {"LINKNORM_PRUNE": True}
PAUSE = {"CLOSESPIDER_PAGECOUNT": 6, "CONCURRENT_REQUESTS": 2}
