"""A change to one of Scrapy's classes, which several crawls in one process share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


class SharedPatch:
    """In place from the start of the first crawl that wants it to the end of the last."""

    def __init__(self, apply: Callable[[], Callable[[], None]]) -> None:
        """*apply* makes the change, and returns what undoes it."""
        self._apply = apply
        self._users = 0
        self._undo: Callable[[], None] = lambda: None

    @contextmanager
    def in_place(self) -> Iterator[None]:
        if not self._users:
            self._undo = self._apply()
        self._users += 1
        try:
            yield
        finally:
            self._users -= 1
            if not self._users:
                self._undo()


def replace_method(cls: type, name: str, wrapper: object) -> Callable[[], None]:
    """Return what puts the original back."""
    original = getattr(cls, name)

    def undo() -> None:
        # If other code has wrapped it since, this wrapper has to stay, and does nothing.
        if getattr(cls, name) is wrapper:
            setattr(cls, name, original)

    vars(wrapper)["linknorm_original"] = original
    setattr(cls, name, wrapper)
    return undo


def unpatched(method: Callable[..., Any]) -> Callable[..., Any]:
    return getattr(method, "linknorm_original", method)
