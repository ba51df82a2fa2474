"""The in-memory index of a collection of units: their terms, mean vectors and order, but not their text."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from memory.language.terms import Terms, pairs_of
from memory.search.encoder import DIMENSIONS, Floats, Ints
from memory.search.spectral import smooth
from memory.search.units import CODE_BYTES, SKETCH, UNIT, Flag, Keywords, Records

Mask = NDArray[np.bool_]

NEAR = 2
"""How many units on each side count as neighbours."""

_FOREIGN_STEM_COUNT = 0.7
"""What a word counts for that only shares a foreign stem with the query's: it may be another word."""
_LEAST_UNITS_TO_COMPARE = 150
_UNITS_COMPARED = 1000
_GAIN_OF_PROSE = 0.015
"""In prose, nearby units agree in at least this share of their signs more than distant ones do."""
_WORDY_TERMS = 100
_LEAST_WORDINESS = 0.3
_PAUSE_SECONDS = 3600
_PAUSE_GAP = 300
_THREAD_GAP = 10_000
_MAX_FRESH_POSTINGS = 20_000
_POSTINGS_AT_ONCE = 1 << 18
_READING_ORDER_BYTES_A_UNIT = 72
_BYTES_A_NAME = 100


@dataclass(frozen=True, slots=True)
class Hits:
    """Where some terms occur: an entry for each term and each unit that holds it."""

    term: Ints
    unit: Ints
    count: Floats
    rarity: Floats
    """Each term's inverse document frequency."""
    unit_counts: Ints
    """How many units hold each term."""

    def within(self, allowed: Mask) -> "Hits":
        kept = allowed[self.unit]
        return Hits(self.term[kept], self.unit[kept], self.count[kept], self.rarity, self.unit_counts)


class Corpus:
    """An index that changes in place. Whoever changes it must keep searches out meanwhile."""

    def __init__(self) -> None:
        self.size = 0
        self.speakers = {"speaker": Counter[int](), "first_name": Counter[int]()}
        """For each field that holds a name, how many units have each name."""
        self._units = np.zeros(0, UNIT)
        self._sketches = np.zeros(0, SKETCH)
        self._means = np.zeros((CODE_BYTES // 8, 0), np.uint64)
        # Sorted keys of term and unit. New ones gather apart, so that a turn never sorts them all.
        self._postings = self._fresh = np.zeros(0, np.uint64)
        self._reading_order: ReadingOrder | None = None

    @property
    def units(self) -> Records:
        return self._units[: self.size]

    @property
    def sketches(self) -> Records:
        return self._sketches[: self.size]

    @property
    def reading_order(self) -> "ReadingOrder":
        self._reading_order = self._reading_order or ReadingOrder(self.units)
        return self._reading_order

    @property
    def nbytes(self) -> int:
        arrays = (self._units, self._sketches, self._means, self._postings, self._fresh)
        names = sum(map(len, self.speakers.values()))
        return (
            sum(array.nbytes for array in arrays)
            + _READING_ORDER_BYTES_A_UNIT * self.size
            + _BYTES_A_NAME * names
        )

    def extend(self, keywords: Keywords) -> None:
        start, end = self.size, self.size + len(keywords.units)
        if end > len(self._units):
            spare = end + end // 8 - len(self._units)
            self._units = np.concatenate([self._units, np.zeros(spare, UNIT)])
            self._sketches = np.concatenate([self._sketches, np.zeros(spare, SKETCH)])
            self._means = np.pad(self._means, ((0, 0), (0, spare)))
        self._units[start:end] = keywords.units
        self.size, self._reading_order = end, None
        for field, counts in self.speakers.items():
            counts.update(keywords.units[field].tolist())

        unit = np.repeat(np.arange(start, end, dtype=np.uint64), keywords.sizes)
        own_ends = keywords.sizes.cumsum() - keywords.units["foreign_stems"]
        is_own = np.arange(len(unit)) < own_ends.repeat(keywords.sizes)
        pairs = (_key(pairs_of(keywords.terms)) | unit[1:])[(unit[1:] == unit[:-1]) & is_own[1:]]
        self._fresh = np.sort(np.concatenate([self._fresh, _key(keywords.terms) | unit, pairs]))
        if len(self._fresh) > _MAX_FRESH_POSTINGS:
            self._postings = np.concatenate([self._postings, self._fresh])
            self._postings.sort(kind="stable")  # Merges the two runs in one pass.
            self._fresh = np.zeros(0, np.uint64)

    def remove(self, gone: Mask) -> None:
        """Take units out, in one pass. The others keep their order and move up."""
        kept = ~gone
        for field, counts in self.speakers.items():
            counts -= Counter(self.units[field][gone].tolist())
        self._units, self._sketches = self.units.compress(kept), self.sketches.compress(kept)
        self._means = self._means[:, : self.size].compress(kept, axis=1)
        self.size, self._reading_order = len(self._units), None
        self._postings, self._fresh = _without(self._postings, gone), _without(self._fresh, gone)

    def attach(self, units: Ints, sketches: Records) -> None:
        """Add vectors to units that have so far been indexed only by keyword."""
        self._sketches[units] = sketches
        self._means[:, units] = np.ascontiguousarray(sketches["mean"]).view(np.uint64).T

    def find(self, terms: Terms, foreign_stems: Sequence[tuple[int, int]] = ()) -> Hits:
        """Return where each of `terms` occurs. They must be distinct.

        Each of `foreign_stems` is a place in `terms`, and a stem that also counts as that term.
        """
        term, unit, count = self._occurrences(terms)
        if foreign_stems:
            places, stems = np.array(foreign_stems).T
            stem, stem_unit, _ = self._occurrences(stems.astype(np.uint32))
            # Of each term and unit, the first entry is kept, which is the term's own if there is one.
            keys = np.concatenate([term << 32 | unit, places[stem] << 32 | stem_unit])
            keys, firsts = np.unique(keys, return_index=True)
            count = np.pad(count, (0, len(stem)), constant_values=_FOREIGN_STEM_COUNT)[firsts]
            term, unit = keys >> 32, keys & 0xFFFFFFFF
        holders = np.bincount(term, minlength=len(terms))
        rarity = np.log1p((self.size - holders + 0.5) / (holders + 0.5)).astype(np.float32)
        return Hits(term, unit, count, rarity, holders)

    def _occurrences(self, terms: Terms) -> tuple[Ints, Ints, Floats]:
        """Return, for each term and each unit that holds it, the term's place, the unit and the count."""
        bounds = _key(terms) | np.array([[0], [0xFFFFFFFF]], np.uint64)
        runs = [
            keys[start:end]
            for keys in (self._postings, self._fresh)
            for start, end in keys.searchsorted(bounds).T.tolist()
        ]
        keys = np.concatenate([self._fresh[:0], *runs])
        term = (np.arange(len(runs)) % max(len(terms), 1)).repeat([len(run) for run in runs] or 0)
        # Two words of a query can have a stem in common, so equal keys may belong to different places.
        firsts = np.flatnonzero(changes(keys) | changes(term))
        counts = np.diff(firsts, append=len(keys)).astype(np.float32)
        return term[firsts], (keys[firsts] & 0xFFFFFFFF).astype(np.int64), counts

    def resemblance(self, vector: Floats, units: Ints | None = None) -> Floats:
        """Return how far the signs of each unit's mean vector agree with `vector`'s, from -1 to 1."""
        means = self._means[:, : self.size] if units is None else self._means[:, units]
        bits = np.packbits(vector > 0).view(np.uint64)
        differing = np.bitwise_count(means ^ bits[:, None]).sum(axis=0, dtype=np.uint16)
        return np.asarray(1 - differing * np.float32(2 / DIMENSIONS), np.float32)

    def continuity(self) -> float:
        """Rate from 0 to 1 how far nearby units share a subject: 1 for prose, and 0 for a list of tickets."""
        encoded = np.flatnonzero(self.sketches["length"])
        if len(encoded) < _LEAST_UNITS_TO_COMPARE:
            return 1
        places = np.arange(0, len(encoded), len(encoded) // _UNITS_COMPARED + 1)

        def differing(*steps: int) -> float:
            others = encoded.take(places + np.array(steps)[:, None], mode="wrap")
            bits = np.bitwise_count(self._means[:, None, encoded[places]] ^ self._means[:, others])
            return float(bits.sum(axis=0).mean()) / DIMENSIONS

        # The very next unit may be the rest of the same item.
        gain = differing(len(encoded) // 2, len(encoded) // 3) - differing(2, 3)
        return float(np.clip(gain / _GAIN_OF_PROSE, 0, 1))


class ReadingOrder:
    """The units in reading order, as one line with a gap between threads, and their groups."""

    def __init__(self, units: Records) -> None:
        order = np.argsort(units["thread"] << 31 | units["turn"], kind="stable")
        opens_thread = changes(units["thread"][order])
        self.place: Ints = np.empty(len(units), np.int64)
        self.place[order] = np.arange(len(units)) + NEAR * opens_thread.cumsum()
        self.unit_at: Ints = np.full(int(self.place.max(initial=0)) + NEAR + 1, -1)
        self.unit_at[self.place] = np.arange(len(units))
        self.flags = units["flags"].copy()
        voices = units["speaker"] ^ (self.flags & Flag.UNNAMED_ASSISTANT.value)
        self.wording: Ints = voices.astype(np.int64) << 32 | units["fingerprint"]
        """The same for units with the same speaker and words, apart from case, punctuation and filler."""
        self._speakers = units["speaker"].copy()
        self.lengths: Floats = units["terms"].astype(np.float32)
        self.block: Ints = self.has(Flag.OPENS_BLOCK).cumsum() - 1
        """The message or paragraph of each unit."""
        self.offset: Ints = np.empty(len(units), np.int64)
        """How many tokens come before each unit. Threads lie far apart, and a pause adds some."""
        tokens, times = units["tokens"][order], units["time"][order]
        paused = np.abs(np.diff(times, prepend=times[:1])) > _PAUSE_SECONDS
        self.offset[order] = (
            tokens + _THREAD_GAP * opens_thread + _PAUSE_GAP * paused
        ).cumsum() - tokens // 2
        self.section: Ints = np.empty(len(units), np.int64)
        """The section of each unit. In a conversation, a pause starts a new one."""
        self.section[order] = (opens_thread | paused | self.has(Flag.OPENS_SECTION)[order]).cumsum() - 1

    @cached_property
    def is_transcript(self) -> bool:
        """Whether named speakers take turns throughout. The labels of a list's items do not recur."""
        turns = changes(self._speakers)[1:].sum()
        return bool(turns > len(self._speakers) / 10 and turns >= 2 * len(np.unique(self._speakers)))

    @cached_property
    def block_lengths(self) -> Floats:
        return np.bincount(self.block, self.lengths).astype(np.float32)

    @cached_property
    def wordy_replies(self) -> Floats:
        """Up to 1 for a unit of an unnamed assistant's long reply, and 0 for anyone else's.

        A long reply mostly restates the user's affairs, while a short one may be the only word on them.
        """
        length = (self.block_lengths[self.block] / _WORDY_TERMS).clip(_LEAST_WORDINESS, 1)
        return np.asarray(self.has(Flag.UNNAMED_ASSISTANT) * length, np.float32)

    @cached_property
    def section_lengths(self) -> Floats:
        return np.bincount(self.section, self.lengths).astype(np.float32)

    def has(self, flag: Flag) -> Mask:
        return np.asarray(self.flags & flag.value != 0)

    def continues_section(self, unit: int) -> bool:
        return bool(self.section[unit] == self.section[unit - 1])

    def neighbours(self, units: Ints) -> Ints:
        """Return a row for each distance from `-NEAR` to `NEAR`, with -1 where there is no unit."""
        return self.unit_at.take(self.place[units] + np.arange(-NEAR, NEAR + 1)[:, None])

    def smooth(self, values: Floats, kernel: Floats) -> Floats:
        """Convolve a value for each unit with `kernel`, in reading order."""
        line = np.zeros(len(self.unit_at), np.float32)
        line[self.place] = values
        return smooth(line, kernel)[self.place]


def changes(values: Records) -> Mask:
    """Mark the first value, and each one that differs from the one before it."""
    changed = np.ones(len(values), np.bool_)
    changed[1:] = values[1:] != values[:-1]
    return changed


def _without(keys: NDArray[np.uint64], gone: Mask) -> NDArray[np.uint64]:
    """Drop the postings of `gone` units and renumber the rest, in place, as this is the largest array."""
    moves, size = gone.cumsum(dtype=np.uint64), 0
    for at in range(0, len(keys), _POSTINGS_AT_ONCE):
        some = keys[at : at + _POSTINGS_AT_ONCE]
        units = some.astype(np.uint32)
        kept = (some - moves.take(units))[~gone.take(units)]
        keys[size : size + len(kept)] = kept
        size += len(kept)
    keys.resize(size, refcheck=False)
    return keys


def _key(terms: Terms) -> NDArray[np.uint64]:
    return terms.astype(np.uint64) << np.uint64(32)
