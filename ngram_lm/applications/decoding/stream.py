"""One utterance's search, which takes its frames in any number of chunks."""

import math
import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ngram_lm.applications.decoding import beam
from ngram_lm.applications.decoding.arcs import CUT
from ngram_lm.applications.decoding.beam import FRAME, SIZE, USED
from ngram_lm.applications.decoding.frames import as_frames, relative_probs
from ngram_lm.applications.decoding.prefixes import (
    ARC,
    HOTWORD,
    PARENT_END,
    START,
    STATE,
    Objective,
)
from ngram_lm.applications.lattices.back_pointers import path_to, with_room
from ngram_lm.errors import InputError
from ngram_lm.runtime.kernels import F64, I64
from ngram_lm.runtime.tasks.caching import cached_property
from ngram_lm.text.spans import SPACE

_FIRST_ROOM = 1 << 10  # Hypotheses. There are four times as many rows.
_WORD = re.compile(b"[^%c%c]+" % (SPACE, CUT))


class TimedWord(NamedTuple):
    word: str
    start: int  # Its first frame.
    end: int  # The frame after its last.


@dataclass(frozen=True)
class Transcript:
    text: str
    score: float  # ln P_ctc + alpha ln P_model + beta words, and the hotwords' bonus.
    _texts: list[bytes] = field(repr=False)  # By label, with one more for the end.
    _starts: list[int] = field(repr=False)
    _parent_ends: list[int] = field(repr=False)

    @cached_property
    def words(self) -> list[TimedWord]:
        labels = np.repeat(np.arange(len(self._texts)), list(map(len, self._texts))).tolist()
        return [
            TimedWord(
                word[0].decode(errors="replace"),
                self._starts[labels[word.start()]],
                self._parent_ends[labels[word.end() - 1] + 1],
            )
            for word in _WORD.finditer(b"".join(self._texts))
        ]

    def __str__(self) -> str:
        return self.text


class Search(NamedTuple):
    """What all of a decoder's streams share."""

    objective: Objective
    limits: beam.Limits
    start: I64  # The model's state.
    texts: list[bytes]  # By arc.


class Stream:
    """Give `feed` the frames as they arrive. The result is that of decoding them all at once."""

    def __init__(self, search: Search) -> None:
        self._search, objective = search, search.objective
        self._labels = len(objective.arcs.first_arcs) - 2
        width = STATE + objective.model.width + objective.trie.speller.width
        self._rows = np.empty((4 * _FIRST_ROOM, width), np.int64)
        self._rows[0] = 0
        self._rows[0, STATE : STATE + len(search.start)] = search.start
        self._rows[0, HOTWORD] = objective.hotwords.moves[objective.hotwords.columns[SPACE]]
        counters, levels = np.array([0, 1, 1, 0, -1, 0]), np.array([0, search.limits.least_mass])
        self._memory = self._allocate(_FIRST_ROOM, counters, levels)
        self._memory.beam.put(0, 0, search.limits.blank, 0, 1.0)
        self._is_finished, self._full_at = False, -1

    def feed(self, logits: Any) -> None:
        """Take more frames, of the shape (frames, labels)."""
        if self._is_finished:
            raise InputError("this stream is finished; start another with decoder.stream()")
        objective, limits = self._search[:2]
        frames = as_frames(logits, self._labels)
        for probs in relative_probs(frames, self._memory.counters.item(FRAME)):
            while len(probs):
                done, is_full = beam.advance(objective, limits, self._memory, probs)
                probs = probs[done:]
                if is_full:
                    self._make_room()

    def peek(self) -> Transcript:
        """The best transcript if the utterance ended here. Later frames may change its words."""
        return self.nbest()[0]

    def finish(self) -> Transcript:
        self._is_finished = True
        return self.peek()

    def nbest(self) -> list[Transcript]:
        """Different texts, the best first: as many as the stream was made for, at most."""
        objective, limits = self._search[:2]
        ones = np.ones(self._labels + 1, np.float32)
        while (size := beam.end_texts(objective, limits, self._memory, ones)) == beam.FULL:
            self._make_room()
        grown, found = self._memory.grown, dict[str, Transcript]()
        for index in (-grown.masses[:size]).argsort(kind="stable").tolist():
            path = path_to(self._rows, grown.prefixes.item(index))
            texts = list(map(self._search.texts.__getitem__, path[:, ARC].tolist()))
            words = b"".join(texts).replace(b"%c" % CUT, b"").split()
            text = b" ".join(words).decode(errors="replace")
            score = math.log(max(grown.masses[index], math.ulp(0))) + self._memory.levels.item(
                beam.LOG_SCALE
            )
            frames = path[:, START].tolist(), path[:, PARENT_END].tolist()
            found.setdefault(text, Transcript(text, score, texts, *frames))
            if len(found) == limits.nbest:
                break
        return list(found.values())

    def _allocate(self, room: int, counters: I64, levels: F64) -> beam.Memory:
        cells, width = np.empty((7, room), np.int64), self._rows.shape[1]
        return beam.Memory(
            counters,
            levels,
            self._rows.ravel(),
            width,
            beam=beam.Hypotheses(cells[0], cells[1], cells[2], np.empty(room)),
            grown=beam.Hypotheses(cells[3], cells[4], cells[5], np.empty(room)),
            keys=cells[6],
            table=np.zeros(2 * room, np.int64),
            labels=np.empty(self._labels, np.int64),
            spare=np.empty(width, np.int64),
            scratch=np.empty(room + self._labels),
        )

    def _make_room(self) -> None:
        """Drop the prefixes that lead nowhere. If a frame still does not fit, double the rest."""
        old, counters = self._memory, self._memory.counters
        live = old.beam.prefixes[: counters[SIZE]]
        is_stuck, self._full_at = self._full_at == counters[FRAME], counters[FRAME]
        free = 4 * len(old.keys)
        self._rows, counters[USED], live[:] = with_room(self._rows, counters[USED], live, free)
        self._memory = old._replace(rows=self._rows.ravel())
        if is_stuck:
            self._memory = self._allocate(2 * len(old.keys), counters, old.levels)
            for source, target in zip(old.beam, self._memory.beam):
                target[: len(live)] = source[: len(live)]
