"""The options that decide what is counted, and the steps from the input to its statistics."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from ngram_lm.errors import InputError, OptionError, warn, whole_number
from ngram_lm.runtime.arrays.limits import MAX_ORDER
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.text.lexicon import BOS, EOS, UNK
from ngram_lm.text.reading.options import TextOptions
from ngram_lm.text.reading.reader import Text, paths_in
from ngram_lm.training.counting.corpus import Corpus, read_corpus
from ngram_lm.training.counting.counter import CountLevel, count_corpus, without_words
from ngram_lm.training.counting.held_out import read_held_out
from ngram_lm.training.counting.statistics import Statistics
from ngram_lm.training.counting.word_choice import WordChoice, require_vocab_format

Thresholds = str | int | Sequence[int] | None

# Peak memory for each token and order, if every n-gram is new; and more if the model stays there.
_BYTES_TO_COUNT, _BYTES_TO_HOLD = 20, 24
_BYTES_TO_SUM = 32  # For each token of a count file, and for each n-gram that its lines imply.
_ORDER_OF_CLASSES = 5  # Class models take the memory of a word model of about this order.


@dataclass(frozen=True)
class CountOptions:
    order: int = 3
    prune: Thresholds = None
    dev: Text | None = None
    vocab: Text | None = None
    min_count: int | None = None
    max_vocab: int | None = None
    text: TextOptions = TextOptions()  # noqa: RUF009
    counts: bool = False  # Whether the input is count files.
    closed_vocabulary: bool = False
    bos: bool = True
    eos: bool = True
    classes: bool = False  # Whether word classes are counted too, for an ensemble.
    cache: bool = False  # Whether the model counts the words of the document that it reads.
    vocab_format: str | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "order", whole_number(self.order, "--order", 1, MAX_ORDER))
        for name, flag in (("min_count", "--min-count"), ("max_vocab", "--max-vocab")):
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, whole_number(value, flag, least=1))
        if sum(x is not None for x in (self.vocab, self.min_count, self.max_vocab)) > 1:
            raise OptionError("give only one of --vocab, --min-count and --max-vocab")
        require_vocab_format(self.vocab, self.vocab_format)
        if self.counts and self.dev is None and self.text.input_format not in (None, "text"):
            raise OptionError("--counts reads count files, so it cannot take this --input-format")
        if len(self.thresholds) > self.order:
            raise OptionError(f"--prune has more thresholds than the {self.order} orders")
        paths_in(self.dev), paths_in(self.vocab)  # A missing file is found before the work.
        if self.ensemble_flag:
            self._check_ensemble()

    @property
    def ensemble_flag(self) -> str | None:
        """An option that makes the model an ensemble, if there is one."""
        return "--classes" if self.classes else "--cache" if self.cache else None

    def _check_ensemble(self) -> None:
        flag = self.ensemble_flag
        if self.counts:
            raise OptionError(f"{flag} is fitted on the text itself, which --counts does not give")
        if self.closed_vocabulary:
            raise OptionError(f"{flag} cannot go with --closed-vocabulary: each part needs <unk>")
        if self.thresholds[0]:
            raise OptionError(
                f"{flag} needs the same words in all its parts, but a first threshold above 0 in"
                " --prune would drop some; use --min-count instead"
            )

    @classmethod
    def of(cls, **options: Any) -> "CountOptions":
        """From keywords, among which are the text options."""
        text = take_text_options(options)
        return cls(**options, text=text)

    @property
    def thresholds(self) -> tuple[int, ...]:
        given = 0 if self.prune is None else self.prune
        items: Any = _parse_thresholds(given, self.order) if isinstance(given, str) else given
        items = items if isinstance(items, Iterable) else [items]
        counts = [whole_number(item, "each threshold of --prune", least=0) for item in items]
        if counts != sorted(counts):
            raise OptionError(f"the thresholds of --prune must not decrease, as they do in {given}")
        return tuple(counts or [0])

    @property
    def choice(self) -> WordChoice:
        return WordChoice(self.vocab, self.min_count, self.max_vocab, self.vocab_format)

    @property
    def absent(self) -> tuple[int, ...]:
        """The special words that the model will not have."""
        is_wanted = {UNK: not self.closed_vocabulary, BOS: self.bos, EOS: self.eos}
        return tuple(word for word in is_wanted if not is_wanted[word])

    def bytes_a_token(self, hold: bool = False) -> int:
        """The memory to allow for. `hold` leaves room to keep the model there."""
        if self.counts:
            return _BYTES_TO_SUM + hold * _BYTES_TO_HOLD // 2
        order = max(self.order, _ORDER_OF_CLASSES * bool(self.classes))
        return (_BYTES_TO_COUNT + hold * _BYTES_TO_HOLD) * order + _BYTES_TO_COUNT

    def gather(self, source: Text, workspace: Workspace) -> Statistics:
        """The statistics of a text, or of count files."""
        if not self.counts:
            return self.count(self.read(source, workspace), workspace)
        from ngram_lm.training.counting.count_files import read_counts

        counted = read_counts(source, self.order, self.text, self.choice, workspace)
        return self.statistics(*counted, workspace)

    def read(self, corpus: Text, workspace: Workspace) -> Corpus:
        return read_corpus(corpus, self.text, self.choice, workspace)

    def count(self, corpus: Corpus, workspace: Workspace) -> Statistics:
        return self.statistics(corpus, count_corpus(corpus, self.order, workspace), workspace)

    def statistics(
        self, corpus: Corpus, levels: list[CountLevel], workspace: Workspace
    ) -> Statistics:
        """Counts as the smoothers get them: without the absent words, and with the --dev text."""
        for word, marker, flag in ((BOS, "<s>", "--no-bos"), (EOS, "</s>", "--no-eos")):
            if self.counts and word in corpus.absent and word not in self.absent:
                warn(f"the counts have no {marker}, so the model has none, as with {flag}")
        if not np.delete(corpus.occurrences, [BOS, *self.absent]).any():
            raise InputError("the input has only markers or <unk>, and the model leaves those out")
        if leaving := [word for word in self.absent if word not in corpus.absent]:
            levels = without_words(levels, leaving, workspace)
            corpus = replace(corpus, absent=tuple(sorted([*corpus.absent, *leaving])))
        dev = None if self.dev is None else read_held_out(self.dev, self.text, corpus, workspace)
        statistics = Statistics(corpus, levels, self.order, workspace, self.thresholds, dev)
        if (least := self.thresholds[0]) and not statistics.listed_words[EOS + 1 :].any():
            message = f"--prune drops every word, since none occurs more than {least} time(s)"
            if least > 9 or not statistics.vocabulary_size:
                raise OptionError(f"{message}; give a threshold for each order, with commas: 0,0,1")
            warn(message)
        return statistics


def take_text_options(keywords: dict[str, Any]) -> TextOptions:
    """Removes them from among the other keywords."""
    names = [x.name for x in fields(TextOptions) if x.name in keywords]
    return TextOptions(**{name: keywords.pop(name) for name in names})


def _parse_thresholds(text: str, order: int) -> list[int]:
    is_run_together = re.fullmatch(r"0\d+", text) or (
        text.isdecimal() and len(text) == order > 2 and list(text) == sorted(text)
    )
    if is_run_together or re.fullmatch(r"\d+( +\d+)+", text):
        suggestion = ",".join(text if is_run_together else text.split())
        raise OptionError(f"--prune needs commas between its thresholds: {suggestion}")
    if not re.fullmatch(r" *\d+ *(, *\d+ *)*", text):
        raise OptionError(f"--prune takes counts with commas, such as 0,0,1; not {text!r}")
    return [int(item) for item in text.split(",")]
