"""The table that keeps the records of a crawl in memory."""

from collections.abc import Iterator
from hashlib import sha1

_KEY_SIZE = 20


def table_key(key: bytes) -> bytes:
    """A wrapped fingerprinter may give aliases of any length."""
    return key if len(key) == _KEY_SIZE else sha1(key).digest()


class PackedTable:
    """Short ASCII texts by digest, strung together in buckets. A dict takes four times more."""

    def __init__(self) -> None:
        self._buckets: dict[int, bytes] = {}

    def get(self, key: bytes) -> str | None:
        key = table_key(key)
        bucket = self._buckets.get(hash(key) & 0x3FFF, b"")
        if (start := bucket.find(key)) < 0:
            return None
        start += _KEY_SIZE
        return bucket[start : bucket.index(b"\n", start)].decode()

    def put(self, key: bytes, text: str) -> None:
        key = table_key(key)
        number = hash(key) & 0x3FFF
        bucket = self._buckets.get(number, b"")
        if (start := bucket.find(key)) >= 0:
            bucket = bucket[:start] + bucket[bucket.index(b"\n", start + _KEY_SIZE) + 1 :]
        self._buckets[number] = b"%b%b%b\n" % (bucket, key, text.encode())

    def items(self) -> Iterator[tuple[bytes, str]]:
        for bucket in self._buckets.values():
            start = 0
            while start < len(bucket):
                middle = start + _KEY_SIZE
                end = bucket.index(b"\n", middle)
                yield bucket[start:middle], bucket[middle:end].decode()
                start = end + 1
