"""Writing a file whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import TextIO


@contextmanager
def replacing(path: Path, errors: str = "strict") -> Iterator[TextIO]:
    """Yield a UTF-8 draft that takes the place of *path* if the block ends without an error."""
    path = path.resolve()
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        with draft.open("w", encoding="utf-8", errors=errors, newline="") as file:
            if path.exists():
                shutil.copymode(path, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def check_replaceable(path: Path, setting: str) -> None:
    """Fail at start-up, and not after a crawl of hours."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.is_dir():
            raise IsADirectoryError("it is a folder")
        TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise ValueError(f"{setting}: cannot write to {path}: {error}") from None
