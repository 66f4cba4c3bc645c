"""A CTC decoder as users hold it."""

import math
import os
from collections.abc import Iterable, Mapping
from copy import copy
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from ngram_lm.api.loader import ModelOrPath, list_of_models, opened
from ngram_lm.applications.decoding.arcs import pair
from ngram_lm.applications.decoding.beam import Limits
from ngram_lm.applications.decoding.hotwords import automaton, phrases_of
from ngram_lm.applications.decoding.labels import GivenLabels, Labels
from ngram_lm.applications.decoding.prefixes import Objective
from ngram_lm.applications.decoding.stream import Search, Stream, Transcript
from ngram_lm.applications.decoding.tuning import Errors, best_weights
from ngram_lm.applications.lattices.back_pointers import MAX_PATHS
from ngram_lm.applications.lattices.word_trie import word_trie
from ngram_lm.errors import InputError, OptionError, file_errors, option, real_number, whole_number
from ngram_lm.runtime.arrays.logarithms import LN_10
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.text.spans import SPACE

_MOST_WEIGHT = 100
_LEAST_THRESHOLD = 7
_LABEL_MARGIN = (
    4  # The model seldom makes up for a label that costs more than the threshold less this.
)
_MODEL_SUFFIXES = ".arpa", ".bin", ".binary", ".nglm"


class Decoder:
    """Finds the text with the best ln P_ctc(text | frames) + alpha ln P_model(text) + beta words.

    `labels` name the logits' columns: a list, a dict of indexes, or a file. `blank` is a label or
    an index, and `separator` the label between words; both are found if the labels show them.
    Each word of a hotword adds `hotword_weight`. Hypotheses that are more than `beam_threshold`
    below the best are dropped. By default it grows with `beam_width`; `math.inf` drops none.
    """

    def __init__(
        self,
        model: ModelOrPath,
        labels: GivenLabels,
        *,
        alpha: float = 0.6,
        beta: float = 1.0,
        beam_width: int = 100,
        beam_threshold: float | None = None,
        blank: int | str | None = None,
        separator: str | None = None,
        hotwords: Iterable[str] | None = None,
        hotword_weight: float = 10.0,
        closed_vocabulary: bool = False,
    ) -> None:
        self.alpha, self.beta, self.beam_width = alpha, beta, beam_width
        self.beam_threshold, self.hotword_weight = beam_threshold, hotword_weight
        self._labels = Labels.of(labels, blank, separator)
        self.model = opened(list_of_models([model])[0], Workspace.local())
        lm = self.model.lm
        stepper = lm.stepper  # A model without states is refused before any other work.
        self._pairing = pairing = pair(self._labels, lm, has_no_separator=separator == "")
        self._phrases = phrases_of(hotwords, pairing)
        self._options: dict[str, Any] = {"separator": separator, "hotwords": self._phrases}
        self._options["closed_vocabulary"] = bool(closed_vocabulary)
        added = " ".join(self._phrases).split() if pairing.is_of_words else []
        self._objective = Objective(
            pairing.arcs,
            word_trie(lm, added),
            stepper,
            automaton(self._phrases, SPACE in pairing.written),
            bool(closed_vocabulary),
            *[0.0] * 3,
        )
        self._start = lm.start()
        self._search(1)

    @classmethod
    def from_folder(cls, path: str | os.PathLike[str], **options: Any) -> "Decoder":
        """Open what pyctcdecode saved, with its alpha and beta. Options replace those."""
        folder = Path(path)
        inner = folder / "language_model"
        with file_errors(f"read {inner}, where pyctcdecode saves a decoder's model"):
            files = [x for x in sorted(inner.iterdir()) if x.suffix in _MODEL_SUFFIXES]
        if not files:
            raise InputError(f"{inner} holds no .arpa, .bin, .binary or .nglm file")
        files = [x for x in files if x.suffix != ".arpa"] or files  # Both forms may be published.
        if len(files) > 1:
            raise InputError(f"{inner} holds several models; give the one you want to Decoder")
        with file_errors(f"read {inner / 'attrs.json'}"):
            content = (inner / "attrs.json").read_bytes().removeprefix(b"\xef\xbb\xbf")
        try:
            weights = {name: orjson.loads(content)[name] for name in ("alpha", "beta")}
        except (ValueError, LookupError, TypeError):
            raise InputError(f"{inner / 'attrs.json'} does not give alpha and beta") from None
        return cls(files[0], folder / "alphabet.json", **weights | options)

    @property
    def labels(self) -> list[str]:
        return list(self._labels.names)

    @property
    def blank(self) -> int:
        return self._labels.blank

    def __repr__(self) -> str:
        return f"<Decoder: {len(self.labels):,} labels, alpha {self.alpha}, beta {self.beta}>"

    def __reduce__(self) -> tuple[Any, ...]:
        names = "alpha", "beta", "beam_width", "beam_threshold", "hotword_weight", "blank"
        options = {name: getattr(self, name) for name in names}
        return partial(Decoder, **options, **self._options), (self.model, self.labels)

    def _search(self, nbest: int) -> Search:
        """From the attributes as they are now."""
        alpha = real_number(self.alpha, option("alpha"), 0, _MOST_WEIGHT)
        objective = self._objective._replace(
            log10_weight=alpha * LN_10,
            beta=real_number(self.beta, option("beta"), -_MOST_WEIGHT, _MOST_WEIGHT),
            hotword_weight=real_number(
                self.hotword_weight, option("hotword_weight"), 0, _MOST_WEIGHT
            ),
        )
        width = max(whole_number(self.beam_width, option("beam_width"), 1, MAX_PATHS), nbest)
        threshold = max(5 * math.log10(width), _LEAST_THRESHOLD) + 2 * math.log(nbest)
        threshold += objective.hotword_weight / 2 * bool(self._phrases)
        if self.beam_threshold is not None:
            threshold = real_number(self.beam_threshold, option("beam_threshold"), 0.1)
        is_steered = objective.is_closed or self._phrases  # Then unlikely labels often win.
        least_prob = math.exp(
            -threshold if is_steered else -max(threshold - _LABEL_MARGIN, threshold / 2)
        )
        most_labels = len(self._labels.names) if threshold == math.inf else max(10, width // 5)
        limits = Limits(self.blank, width, most_labels, math.exp(-threshold), least_prob, nbest)
        return Search(objective, limits, self._start, self._pairing.texts)

    def stream(self) -> Stream:
        """For an utterance that arrives in chunks."""
        return Stream(self._search(1))

    def decode(self, logits: Any) -> Transcript:
        """The best transcript of logits or log-probabilities of the shape (frames, labels)."""
        return self.nbest(logits, 1)[0]

    def nbest(self, logits: Any, n: int) -> list[Transcript]:
        """Up to n transcripts with different texts, the best first."""
        return _decode(self._search(whole_number(n, option("nbest"), 1, MAX_PATHS)), logits)

    def decode_batch(
        self, batch: Iterable[Any], threads: int | None = None, *, progress: bool = False
    ) -> list[Transcript]:
        """`decode` for each utterance, on all cores."""
        search, workspace = self._search(1), Workspace.local(threads, progress)
        return workspace.run(lambda x: _decode(search, x)[0], _utterances(batch), "decoding")

    def errors(self, texts: Iterable[str], references: Iterable[str]) -> Errors:
        """Has `word_error_rate` and `character_error_rate`, which ignore case."""
        return Errors.of(list(texts), list(references), self._pairing.is_unspaced)

    def tune(
        self, batch: Iterable[Any], references: Iterable[str], threads: int | None = None
    ) -> "Decoder":
        """A copy with the alpha and beta that give these utterances the fewest errors."""
        utterances, right, tuned = list(_utterances(batch)), list(references), copy(self)
        if isinstance(references, str) or not all(isinstance(text, str) for text in right):
            raise OptionError("the references must be a list with a str for each utterance")
        if len(utterances) != len(right):
            raise InputError(f"there are {len(utterances)} utterances but {len(right)} references")

        def cost(alpha: float, beta: float) -> tuple[int, ...]:
            tuned.alpha, tuned.beta = alpha, beta
            errors = self.errors((x.text for x in tuned.decode_batch(utterances, threads)), right)
            return errors[1:2] if self._pairing.is_unspaced else errors[:2]

        tuned.alpha, tuned.beta = best_weights(cost, float(self.alpha), float(self.beta))
        return tuned

    def __copy__(self) -> "Decoder":
        other = object.__new__(type(self))
        vars(other).update(vars(self))
        return other


def _decode(search: Search, logits: Any) -> list[Transcript]:
    stream = Stream(search)
    stream.feed(logits)
    return stream.nbest()


def _utterances(batch: Any) -> Iterable[Any]:
    if (
        getattr(batch, "ndim", None) == 2
        or isinstance(batch, str | Mapping)
        or not np.iterable(batch)
    ):
        raise InputError("a batch is a list of arrays of logits; for one utterance, use decode")
    return batch
