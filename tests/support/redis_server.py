"""A Redis server of the test's own, on loopback."""

import shutil
import socket
import subprocess

import redis

from . import cases
from .spellings import FLAGS


class RedisServer:
    def __init__(self, folder):
        cases.require(shutil.which("redis-server"), "redis-server")
        with socket.create_server(("127.0.0.1", 0)) as free:
            self._port = free.getsockname()[1]
        self._folder = folder
        self.client = redis.Redis("127.0.0.1", self._port, decode_responses=True)
        self.settings = FLAGS | {
            "SCHEDULER": "scrapy_redis.scheduler.Scheduler",
            "DUPEFILTER_CLASS": "scrapy_linknorm.redis.RedisDupeFilter",
            "SCHEDULER_PERSIST": True,
            "REDIS_URL": f"redis://127.0.0.1:{self._port}",
        }
        self.start()

    def start(self):
        command = ["redis-server", "--bind", "127.0.0.1", "--port", str(self._port), "--save", ""]
        self.process = subprocess.Popen(
            command, cwd=self._folder, stdout=subprocess.PIPE, text=True
        )
        assert any("ready to accept" in line.lower() for line in self.process.stdout)

    def stop(self):
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()
