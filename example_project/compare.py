"""Crawl the shop without the plugin, with it, and with flags, and compare the results."""

from scrapy.crawler import Crawler, CrawlerProcess
from scrapy.settings import Settings
from shopbot.spiders import ShopSpider, TunedShopSpider

RUNS = {
    "plain Scrapy": (ShopSpider, {"ADDONS": {"scrapy_linknorm.Addon": None}}),
    "with the plugin": (ShopSpider, {}),
    "and three flags": (TunedShopSpider, {}),
}
ROWS = {
    "pages reached": "shop/pages",
    "duplicate fetches": "shop/duplicate_fetches",
    "dropped links": "linknorm/dropped/",
    "aborted callbacks": "spider_exceptions/ValueError",
}


def project_settings(changes: dict[str, object]) -> Settings:
    settings = Settings()
    settings.setmodule("shopbot.settings")
    for name, value in {"SHOP_PORT": 0, "LOG_ENABLED": False, **changes}.items():
        settings[name] = value
    return settings


def total(crawler: Crawler, prefix: str) -> int:
    assert crawler.stats
    return sum(n for name, n in crawler.stats.get_stats().items() if name.startswith(prefix))


def main() -> None:
    process = CrawlerProcess({"LOG_ENABLED": False})
    crawlers = [
        Crawler(spider, project_settings(changes), init_reactor=number == 0)
        for number, (spider, changes) in enumerate(RUNS.values())
    ]
    for crawler in crawlers:
        process.crawl(crawler)
    process.start()
    if not all(total(crawler, "shop/pages") for crawler in crawlers):
        raise SystemExit("A crawl failed. To see why, run 'scrapy crawl shop' in example_project.")
    print(f"{'':<18}", *(f"{title:>16}" for title in RUNS))
    for title, prefix in ROWS.items():
        print(f"{title:<18}", *(f"{total(crawler, prefix):>16}" for crawler in crawlers))


if __name__ == "__main__":
    main()
