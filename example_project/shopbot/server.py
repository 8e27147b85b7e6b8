"""Serving the shop on loopback while a crawl runs, and counting what it is asked."""

import logging
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from typing import Self
from zlib import crc32

from scrapy import Spider, signals
from scrapy.crawler import Crawler

from .pages import page_at

logger = logging.getLogger(__name__)


class ShopServer(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, port: int, day: int) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.day = day
        #: The name of the page for each fetch.
        self.served: list[str] = []

    @classmethod
    def open_for(cls, crawler: Crawler) -> Self:
        port = crawler.settings.getint("SHOP_PORT")
        try:
            server = cls(port, crawler.settings.getint("SHOP_DAY"))
        except OSError as error:
            raise ValueError(f"Port {port} is not free ({error}); add -s SHOP_PORT=0") from None
        Thread(target=server.serve_forever, daemon=True).start()
        crawler.signals.connect(server.spider_closed, signals.spider_closed)
        return server

    def spider_closed(self, spider: Spider) -> None:
        stats = spider.crawler.stats
        assert stats
        pages = len(set(self.served))
        stats.set_value("shop/pages", pages)
        stats.set_value("shop/duplicate_fetches", len(self.served) - pages)
        logger.info("The shop served %d pages in %d fetches", pages, len(self.served))
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: ShopServer

    def do_GET(self) -> None:
        page = page_at(f"http://{self.headers['Host']}", self.path, self.server.day)
        if page is None:
            self.send_error(404)
            return
        self.server.served.append(page.name)
        body = page.html.encode()
        etag = f'"{crc32(body)}"'
        if self.headers["If-None-Match"] == etag:
            self.send_response(304)
            self.end_headers()
            return
        self.send_response(200)
        self.send_header("ETag", etag)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def end_headers(self) -> None:
        # Scrapy would otherwise send its next request on a connection that is closing.
        self.send_header("Connection", "close")
        super().end_headers()

    def log_message(self, format: str, *args: object) -> None:
        pass
