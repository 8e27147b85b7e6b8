"""What a history knows of one page. The format is in docs/stored-state.md."""

import json
from dataclasses import dataclass, fields

# How a page's last request has ended. Histories store these.
QUEUED, HELD, SKIPPED, PAGE, REDIRECT, FAILED = "queued held skipped page redirect failed".split()
NOT_THERE = (404, 410)


@dataclass(slots=True)
class Record:
    """A run is known by the microsecond in which it began. 0 stands for none."""

    url: str
    #: The key of the page that first linked here, in the run that last met it.
    parent: str = ""
    met_run: int = 0
    outcome: str = QUEUED
    #: The HTTP status, or the name of an error.
    status: int | str = ""
    #: When it was last had, and by which process. It is due if that is 0.
    had_at: float = 0
    had_by: str = ""
    #: How many items it gave, a digest of them, and that by which pruning knows the first.
    items: int = 0
    digest: str = ""
    identity: str = ""
    #: Whether it has ever yielded an item, whatever became of that.
    is_item_page: bool = False
    callback: str = ""
    #: A digest of what its request carried.
    cargo: str = ""
    lastmod: float = 0
    #: Where it redirects to, the key of that page, and whether it is that page for good.
    location: str = ""
    target: str = ""
    is_alias: bool = False
    #: The last runs that read it, and that found it new, changed or gone.
    read_run: int = 0
    new_run: int = 0
    changed_run: int = 0
    gone_run: int = 0
    #: The last run that found no link to it, and that could not tell since a page was not read.
    unlinked_run: int = 0
    unreached_run: int = 0
    #: The last run in which it had to be read, for the sake of a page that was found through it.
    wanted_run: int = 0
    #: The group and the slot of its held request.
    held_as: str = ""

    def encode(self) -> str:
        values = {name: value for name in _NAMES if (value := getattr(self, name))}
        return json.dumps(values, separators=(",", ":"))

    @classmethod
    def decode(cls, text: str | bytes) -> "Record":
        return cls(**json.loads(text))

    @property
    def is_present(self) -> bool:
        """Whether it has come once, and has not been found gone since."""
        return self.new_run > self.gone_run

    @property
    def is_unlinked(self) -> bool:
        return self.unlinked_run > self.met_run

    @property
    def is_missing(self) -> bool:
        return self.outcome == FAILED and self.status in NOT_THERE

    @property
    def is_awaited(self) -> bool:
        """Whether a run that does not meet it may be missing an item."""
        is_down = self.outcome == FAILED and not self.is_missing
        return bool(self.met_run) and (self.is_item_page or is_down or self.outcome == QUEUED)

    def is_met_in(self, run: int) -> bool:
        return self.met_run >= run

    def is_cut_off_from(self, parent: "Record") -> bool:
        """Whether *parent* has been read since the link was missed, and so does not have it."""
        return self.is_unlinked and parent.read_run >= self.unlinked_run


_NAMES = [field.name for field in fields(Record)]
