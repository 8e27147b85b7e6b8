"""A file of a job directory, whose first line names its format and whose last says it is whole."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from .files import replacing

_VERSION = 2
_END = "end\n"


class LineFile:
    """Reads and writes one such file."""

    def __init__(self, job_dir: Path, name: str) -> None:
        self.path = job_dir / f"linknorm.{name}"
        self._title = ["scrapy-linknorm", name]

    def write(self, lines: Iterable[str], note: str = "") -> None:
        with replacing(self.path) as file:
            file.write(" ".join([*self._title, str(_VERSION), note]).rstrip() + "\n")
            file.writelines(f"{line}\n" for line in lines)
            file.write(_END)

    @contextmanager
    def read(self) -> Iterator[tuple[str, Iterator[str]]]:
        """Yield the note and the lines. Either step raises ValueError if the file is not whole."""
        with self.path.open(encoding="ascii", errors="replace") as file:
            header = file.readline()
            words = header.split()
            is_known = words[:2] == self._title and words[2:3] in (["1"], [str(_VERSION)])
            if not is_known or not header.endswith("\n"):
                raise ValueError("its first line is unknown")
            yield " ".join(words[3:]), _lines(file, has_end=words[2] != "1")

    @contextmanager
    def refusing_damage(self) -> Iterator[None]:
        """For a file that holds requests, whose loss would be a loss of pages."""
        try:
            yield
        except OSError as error:
            raise ValueError(f"{self.path} cannot be read: {error}") from None
        except Exception as error:  # A damaged pickle can raise anything.
            raise ValueError(
                f"{self.path} is damaged or from a later release ({error}). To go on without the "
                "requests that it holds, delete it."
            ) from None


def _lines(file: Iterable[str], has_end: bool) -> Iterator[str]:
    is_ended = False
    for line in file:
        if is_ended and line.strip():
            raise ValueError("it goes on after its end")
        if line == _END:
            is_ended = True
        elif not line.endswith("\n"):
            raise ValueError("it is cut short")
        elif line.strip():
            yield line.removesuffix("\n")
    if has_end and not is_ended:
        raise ValueError("it is cut short")
