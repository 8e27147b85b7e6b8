"""Checking an earlier release's names, and bringing back the state that it stored."""

import inspect
import json
import shutil
import time
from base64 import b64decode
from importlib import import_module
from pkgutil import walk_packages

import scrapy
from scrapy.utils.misc import load_object

import scrapy_linknorm


def assert_arguments(name, arguments):
    first, _, method = name.partition(".")
    found = load_object(f"scrapy_linknorm.{first.replace(':', '.')}")
    parameters = inspect.signature(getattr(found, method) if method else found).parameters
    promised = arguments.split()
    # A new argument that can only be named may stand anywhere.
    parameters = {
        name: parameter
        for name, parameter in parameters.items()
        if name in promised
        or parameter.kind is not parameter.KEYWORD_ONLY
        or parameter.default is parameter.empty
    }
    assert list(parameters)[: len(promised)] == promised
    added = list(parameters.values())[len(promised) :]
    assert all(parameter.default is not parameter.empty for parameter in added)


def restore_redis(client, sample):
    """Fill Redis from a JSON file that gives each key with its type."""
    for key, stored in json.loads(sample.read_text()).items():
        match stored:
            case {"string": text}:
                client.set(key, text)
            case {"set": members}:
                client.sadd(key, *members)
            case {"list": entries}:
                client.rpush(key, *entries)
            case {"hash": fields}:
                client.hset(key, mapping=fields)
            case {"zset": scores}:
                client.zadd(key, {b64decode(entry): n for entry, n in scores.items()})


def copy_of_job(samples, name, folder):
    """Scrapy changed its own files in 2.19, so each job was written by two versions."""
    version = "2.19" if scrapy.version_info >= (2, 19) else "2.13"
    return shutil.copytree(samples / f"{name}-scrapy-{version}", folder / "job")


def set_clock(monkeypatch, moment):
    """Let the plugin's time run on from *moment*, so that a sample has the same age in any year."""
    offset = moment - time.time()

    def clock():
        return time.time() + offset

    # No module is named here, so that all are free to move. A crawl would import some too late.
    for found in walk_packages(scrapy_linknorm.__path__, "scrapy_linknorm."):
        module = import_module(found.name)
        if vars(module).get("time") is time.time:
            monkeypatch.setattr(module, "time", clock)
