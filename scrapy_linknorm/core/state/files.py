"""Writing a file whole or not at all."""

import io
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO, TextIO


@contextmanager
def replacing(path: Path) -> Iterator[TextIO]:
    """Yield a UTF-8 draft that takes the place of *path* if the block ends without an error."""
    with replacing_bytes(path) as raw:
        text = io.TextIOWrapper(raw, "utf-8", newline="")
        yield text
        text.detach()


@contextmanager
def replacing_bytes(path: Path) -> Iterator[BinaryIO]:
    if _is_a_stream(path):
        # Appending, in case it is an open file under a name such as /dev/stdout.
        with spooled(lambda: path.open("ab")) as spool:
            yield spool
        return
    path = path.resolve()
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        with draft.open("wb") as file:
            if path.exists():
                shutil.copymode(path, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def spooled(open_target: Callable[[], BinaryIO]) -> Iterator[BinaryIO]:
    """Yield a draft that is copied to a stream if the block ends without an error."""
    with TemporaryFile() as spool:
        yield spool
        spool.seek(0)
        with open_target() as target:
            shutil.copyfileobj(spool, target)


def _is_a_stream(path: Path) -> bool:
    """A pipe or a device has to be written to, and never replaced."""
    is_a_descriptor = str(path).startswith(("/dev/std", "/dev/fd/", "/proc/self/fd/"))
    return path.exists() and (is_a_descriptor or not (path.is_file() or path.is_dir()))


def check_replaceable(path: Path, setting: str) -> None:
    """Fail at start-up, and not after a crawl of hours."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.is_dir():
            raise IsADirectoryError("it is a folder")
        if not _is_a_stream(path):
            TemporaryFile(dir=path.parent).close()
        elif not os.access(path, os.W_OK):
            raise PermissionError("permission denied")
    except OSError as error:
        raise ValueError(f"{setting}: cannot write to {path}: {error}") from None
