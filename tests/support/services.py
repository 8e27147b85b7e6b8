"""Stand-ins for the services through which crawls fetch their pages."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlencode, urlsplit

from scrapy.utils.defer import maybe_deferred_to_future

PROXY = "https://proxy.example.com/v1/"


def wrap(url):
    """Return the URL under which the proxy service has the page."""
    return url if url.startswith(PROXY) else f"{PROXY}?{urlencode({'key': 'k', 'url': url})}"


def unwrap(url):
    return parse_qs(urlsplit(url).query)["url"][0] if url.startswith(f"{PROXY}?") else url


class ProxyMiddleware:
    """Sends each request to the proxy service, and may hide that from the spider."""

    def __init__(self, restores_url):
        self.restores_url = restores_url

    @classmethod
    def from_crawler(cls, crawler):
        return cls(crawler.settings.getbool("PROXY_RESTORES_URL"))

    def process_request(self, request, spider=None):
        return None if request.url.startswith(PROXY) else request.replace(url=wrap(request.url))

    def process_response(self, request, response, spider=None):
        return response.replace(url=unwrap(response.url)) if self.restores_url else response


async def download(crawler, request):
    """Fetch a page from within a callback, on any Scrapy."""
    if hasattr(crawler.engine, "download_async"):
        return await crawler.engine.download_async(request)
    return await maybe_deferred_to_future(crawler.engine.download(request))


@contextmanager
def json_service(answer):
    """Serve on loopback what ``answer(path, query)`` gives for each JSON query that is posted.

    A string is sent as HTML, and all else as JSON.
    """
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as service:
        service.url = f"http://127.0.0.1:{service.server_port}/"
        service.answer, service.queries = answer, []
        threading.Thread(target=service.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield service
        finally:
            service.shutdown()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        query = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.queries.append(query)
        answer = self.server.answer(urlsplit(self.path).path, query)
        is_html = isinstance(answer, str)
        body = (answer if is_html else json.dumps(answer)).encode()
        self.send_response(200)
        self.send_header("Content-Type", "text/html" if is_html else "application/json")
        self.send_header("Content-Length", str(len(body)))
        # Twisted would otherwise send its next request on the connection that is closing.
        self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass
