"""What a site has shown to change by itself, and what many of its pages have in common."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field

from .comparing import Change, Comparison
from .reading import Reading, Role
from .traits import is_param, pool_of

#: As many changes as a few counters and adverts make.
FEW_CHANGES = 6
_MAX_SLOTS = 200
_MAX_SIGHTINGS = 40
_MAX_TEXTS = 20_000
_MAX_SHARED_LENGTH = 150


@dataclass
class _Suspect:
    """A slot that has changed between spellings which seldom select content."""

    #: What it held at each URL.
    texts: dict[str, int] = field(default_factory=dict)
    traits: set[str] = field(default_factory=set)

    @property
    def is_noise(self) -> bool:
        """Content comes up again under a page's other spellings, and a counter does not."""
        share = len(set(self.texts.values())) / len(self.texts)
        if any(map(pool_of, self.traits)):
            return len(self.texts) >= 6 and share > 0.6
        return len(self.traits) > 1 and len(self.texts) >= 12 and share > 0.9


class Noise:
    def __init__(self) -> None:
        #: How many blocks of each slot may change.
        self._slots: Counter[str] = Counter()
        self._suspects: dict[str, _Suspect] = {}
        self._texts: Counter[int] = Counter()

    def explains(self, comparison: Comparison) -> bool:
        return not comparison.is_final and not self.unexplained(comparison)

    def unexplained(self, comparison: Comparison) -> list[Change]:
        changes = comparison.changes + [
            change
            for change in comparison.echoed
            if any(self._texts[hash(text)] < 2 for text in (change.one, change.other) if text)
        ]
        counts = Counter(change.slot for change in changes)
        return [change for change in changes if counts[change.slot] > self._slots[change.slot]]

    def has_echo(self, comparison: Comparison) -> bool:
        """Whether the pages show their URL's values, and not just by chance in their noise."""
        return any(change.slot not in self._slots for change in comparison.echoed)

    def learn_from_second_fetch(self, comparison: Comparison) -> None:
        if not comparison.is_final:
            for slot, count in Counter(change.slot for change in comparison.changes).items():
                # Two draws from one list of teasers may overlap.
                self._accept(slot, count if count == 1 else 2 * count)

    def learn_from_pair(
        self, urls: tuple[str, str], traits: Collection[str], comparison: Comparison
    ) -> None:
        if any(is_param(trait) and not pool_of(trait) for trait in traits) or not traits:
            return
        if comparison.is_final or len(comparison.changes) > FEW_CHANGES:
            return
        counts = Counter(change.slot for change in comparison.changes)
        for change in comparison.changes:
            if change.role is not Role.TEXT or change.is_price or counts[change.slot] > 1:
                continue
            if change.slot in self._suspects or len(self._suspects) < _MAX_SLOTS:
                suspect = self._suspects.setdefault(change.slot, _Suspect())
                if len(suspect.texts) < _MAX_SIGHTINGS:
                    suspect.texts |= zip(urls, (hash(change.one), hash(change.other)), strict=True)
                    suspect.traits.update(traits)
                if suspect.is_noise:
                    self._accept(change.slot, 1)

    def note_page(self, reading: Reading) -> None:
        """Count its short texts. To be called once for each visit."""
        for text in {block.text for block in reading.blocks}:
            digest = hash(text)
            has_room = digest in self._texts or len(self._texts) < _MAX_TEXTS
            if len(text) <= _MAX_SHARED_LENGTH and has_room:
                self._texts[digest] += 1

    def _accept(self, slot: str, count: int) -> None:
        # Any paragraph of any page would be in a slot that has neither a name nor a word.
        is_vague = slot.endswith(": ") and " " not in slot[:-2]
        if count > self._slots[slot] and len(self._slots) < _MAX_SLOTS and not is_vague:
            self._slots[slot] = count
