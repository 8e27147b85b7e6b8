"""A loopback server that stands in for every host: crawls use it as their proxy, TLS included."""

import socket
import ssl
import sys
import threading
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec


@dataclass
class Reply:
    body: str | bytes = ""
    status: int = 200
    content_type: str = "text/html; charset=utf-8"
    headers: dict = field(default_factory=dict)


_TLS_HANDSHAKE = b"\x16"
HANG_UP = Reply(status=0)
NOT_FOUND = Reply("Not found", 404)


def redirect(location, status=301):
    return Reply(status=status, headers={"Location": location})


def links(*hrefs):
    return "".join(f'<a href="{escape(href)}">link</a>' for href in hrefs)


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.tls = _tls_context(folder / "server.pem")
        self.serve({})
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def serve(self, site):
        """*site* maps a URL to HTML, a Reply, or a function that makes one for the headers.

        URLs that a dict lacks are plain pages.
        """
        self.site = site if callable(site) else lambda url: site.get(url, "<p>page")
        self.asked, self.headers = [], []

    def handle_error(self, request, client_address):
        # A crawl that ends just drops its connections.
        if not isinstance(sys.exception(), OSError):
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    scheme = "http"

    def do_CONNECT(self):
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        if self.request.recv(1, socket.MSG_PEEK) == _TLS_HANDSHAKE:
            self.request = self.server.tls.wrap_socket(self.request, server_side=True)
        self.scheme, self.close_connection = "https", False
        self.setup()

    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        url = self.requestline.split()[1]
        if url.startswith("/"):
            url = f"{self.scheme}://{self.headers['Host']}{url}"
        self.server.asked.append(url)
        self.server.headers.append(self.headers)
        reply = self.server.site(url)
        if callable(reply):
            reply = reply(self.headers)
        reply = reply if isinstance(reply, Reply) else Reply(reply)
        if reply is HANG_UP:
            self.close_connection = True
            return
        body = reply.body if isinstance(reply.body, bytes) else reply.body.encode()
        self.send_response(reply.status)
        headers = {"Content-Type": reply.content_type, "Content-Length": len(body)}
        for name, value in (headers | reply.headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

    def finish(self):
        super().finish()
        self.request.close()

    def log_message(self, *args):
        pass


def _tls_context(path):
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=example.com")
    now = datetime.now(UTC)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now, now + timedelta(days=1))
        .add_extension(x509.SubjectAlternativeName([x509.DNSName("example.com")]), False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    path.write_bytes(private + certificate.public_bytes(pem))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(path)
    return context
