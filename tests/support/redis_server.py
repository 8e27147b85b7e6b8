"""Redis servers of the test's own, on loopback."""

import shutil
import socket
import socketserver
import subprocess
import threading
import time
from contextlib import suppress
from select import select

import redis

from . import cases
from .ports import free_port
from .spellings import FLAGS


def wait_until(condition):
    deadline = time.monotonic() + 120
    while True:
        with suppress(redis.RedisError):
            if condition():
                return
        assert time.monotonic() < deadline
        time.sleep(0.02)


class RedisServer:
    def __init__(self, folder, *options):
        cases.require(shutil.which("redis-server"), "redis-server")
        self.port = free_port()
        self.folder = folder
        self._options = options or ("--save", "", "--repl-diskless-sync-delay", "0")
        self.client = redis.Redis("127.0.0.1", self.port, decode_responses=True)
        self.settings = FLAGS | {
            "SCHEDULER": "scrapy_redis.scheduler.Scheduler",
            "DUPEFILTER_CLASS": "scrapy_linknorm.redis.RedisDupeFilter",
            "SCHEDULER_PERSIST": True,
            "REDIS_URL": f"redis://127.0.0.1:{self.port}",
        }
        self.start()

    def start(self):
        self.folder.mkdir(exist_ok=True)
        command = ["redis-server", *self._options, "--bind", "127.0.0.1", "--port", str(self.port)]
        self.process = subprocess.Popen(command, cwd=self.folder, stdout=subprocess.DEVNULL)
        wait_until(self.client.ping)

    def stop(self):
        self.process.kill()
        self.process.wait()

    def follow(self, primary):
        self.client.replicaof("127.0.0.1", primary.port)
        wait_until(lambda: self.client.info("replication")["master_link_status"] == "up")

    def catch_up_with(self, primary):
        offset = primary.client.info("replication")["master_repl_offset"]
        wait_until(lambda: self.client.info("replication")["slave_repl_offset"] >= offset)


class OneAddress(socketserver.ThreadingTCPServer):
    """Leads new connections to its target, and leaves the old ones where they are, as DNS does."""

    daemon_threads = True
    block_on_close = False

    def __init__(self, target):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.target = target
        self.url = f"redis://127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()


class _Relay(socketserver.BaseRequestHandler):
    def handle(self):
        address = ("127.0.0.1", self.server.target.port)
        with suppress(OSError), socket.create_connection(address) as far:
            other = {far: self.request, self.request: far}
            while data := (source := select(list(other), [], [])[0][0]).recv(65536):
                other[source].sendall(data)
