"""The parts through which a crawl uses its history."""

from typing import NamedTuple

from .callbacks import Callbacks
from .closing import Closing
from .recorder import Recorder
from .session import Session


class History(NamedTuple):
    session: Session
    recorder: Recorder
    callbacks: Callbacks
    closing: Closing
    #: Whether the HTTP cache answers for a page that is not due, which is otherwise held.
    replays: bool
