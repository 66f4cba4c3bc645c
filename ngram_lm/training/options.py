"""The options that decide which model is trained. Each is declared here, and nowhere else.

The commands, the keywords of the calls and the command that `compare` suggests all follow from the
fields. So that `--help` is quick, this module does not import numpy.
"""

# ruff: noqa: RUF009

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any

from ngram_lm.errors import OptionError, as_list, option, whole_number
from ngram_lm.runtime.arrays.limits import MAX_ORDER
from ngram_lm.text.reading.options import VOCAB_FORMATS, TextOptions
from ngram_lm.training.smoothing import DEFAULT, METHODS

if TYPE_CHECKING:
    from ngram_lm.text.reading.reader import Text

# Those that choose the words; and those that can still be given once the text has been counted.
FOR_WORDS = "vocab", "vocab_format", "min_count", "max_vocab"
FOR_ESTIMATING = "classes", "cache", "prune", "dev", "closed_vocabulary", "bos", "eos"

# Peak memory for each token and order, if every n-gram is new; and more if the model stays there.
_BYTES_TO_COUNT, _BYTES_TO_HOLD = 20, 24
_BYTES_TO_SUM = 32  # For each token of a count file, and for each n-gram that its lines imply.
_ORDER_OF_CLASSES = 5  # Class models take the memory of a word model of about this order.


def _option(default: Any, summary: str, value: str | Sequence[str] | None = None) -> Any:
    """`value` is what `--help` calls the option's value, or else its choices."""
    return field(default=default, metadata={"summary": summary, "value": value})


@dataclass(frozen=True, kw_only=True)
class TrainOptions:
    order: int = _option(3, "The longest n-gram.", "N")
    smoothing: str = _option(
        DEFAULT,
        f"One of {', '.join(METHODS)}. add-one is laplace, and add-k is lidstone.",
        "NAME[:VALUE]",
    )
    classes: bool = _option(False, "Mix in models of word classes.")
    cache: bool = _option(False, "Mix in a memory of the document so far.")
    prune: str | int | Sequence[int] | None = _option(
        None, "By order, drop n-grams with counts up to these.", "0,0,1"
    )
    dev: "Text | None" = _option(None, "Held-out text to fit parameters on.", "TEXT")
    vocab: "Text | None" = _option(None, "Keep the words of this file.", "FILE")
    vocab_format: str | None = _option(
        None,
        "Take all the words of the word list, or its first column. Default: as it shows.",
        VOCAB_FORMATS,
    )
    min_count: int | None = _option(None, "Keep words that occur N times.", "N")
    max_vocab: int | None = _option(None, "Keep the N most frequent words.", "N")
    closed_vocabulary: bool = _option(
        False, "Make a model without <unk>. N-grams with an unlisted word are left out."
    )
    bos: bool = _option(True, "Start each sentence with <s> (default).")
    eos: bool = _option(True, "End each sentence with </s> (default).")
    counts: bool = _option(False, "The inputs are count files; sum them.")
    compact: bool = _option(False, "A much smaller .nglm file, with rounded values.")
    text: TextOptions = TextOptions()

    def __post_init__(self) -> None:
        object.__setattr__(self, "order", whole_number(self.order, option("order"), 1, MAX_ORDER))
        for name, flag in (("min_count", option("min_count")), ("max_vocab", option("max_vocab"))):
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, whole_number(value, flag, least=1))
        if sum(x is not None for x in (self.vocab, self.min_count, self.max_vocab)) > 1:
            raise OptionError(
                f"give only one of {option('vocab')}, {option('min_count')} and"
                f" {option('max_vocab')}"
            )
        require_vocab_format(self.vocab, self.vocab_format)
        if self.counts and self.dev is None and self.text.input_format not in (None, "text"):
            raise OptionError(
                f"{option(counts=True)} reads count files, so it cannot take this"
                f" {option('input_format')}"
            )
        if len(self.thresholds) > self.order:
            raise OptionError(f"{option('prune')} has more thresholds than the {self.order} orders")
        from ngram_lm.text.reading.reader import paths_in

        paths_in(self.dev), paths_in(self.vocab)  # A missing file is found before the work.
        if self.ensemble_flag:
            self._check_ensemble()

    @property
    def ensemble_flag(self) -> str | None:
        """An option that makes the model an ensemble, if there is one."""
        return option(classes=True) if self.classes else option(cache=True) if self.cache else None

    def _check_ensemble(self) -> None:
        flag = self.ensemble_flag
        if self.counts:
            raise OptionError(
                f"{flag} is fitted on the text itself, which {option(counts=True)} does not give"
            )
        if self.closed_vocabulary:
            raise OptionError(
                f"{flag} cannot go with {option(closed_vocabulary=True)}: each part needs <unk>"
            )
        if self.thresholds[0]:
            raise OptionError(
                f"{flag} needs the same words in all its parts, but a first threshold above 0 in"
                f" {option('prune')} would drop some; use {option('min_count')} instead"
            )

    @classmethod
    def of(cls, **options: Any) -> "TrainOptions":
        """From keywords, among which are the text options."""
        text = take_text_options(options)
        return cls(**options, text=text)

    @property
    def thresholds(self) -> tuple[int, ...]:
        given = 0 if self.prune is None else self.prune
        items = _parse_thresholds(given, self.order) if isinstance(given, str) else as_list(given)
        counts = [
            whole_number(item, f"each threshold of {option('prune')}", least=0) for item in items
        ]
        if counts != sorted(counts):
            raise OptionError(
                f"the thresholds of {option('prune')} must not decrease, as they do in {given}"
            )
        return tuple(counts or [0])

    def up_to(self, order: int) -> "TrainOptions":
        """For a model of a lower order."""
        return replace(self, order=order, prune=self.thresholds[:order])

    def bytes_a_token(self, hold: bool = False) -> int:
        """The memory to allow for. `hold` leaves room to keep the model there."""
        if self.counts:
            return _BYTES_TO_SUM + hold * _BYTES_TO_HOLD // 2
        order = max(self.order, _ORDER_OF_CLASSES * bool(self.classes))
        return (_BYTES_TO_COUNT + hold * _BYTES_TO_HOLD) * order + _BYTES_TO_COUNT


OPTIONS = {each.name: each for each in fields(TrainOptions) if each.metadata}


def require_vocab_format(vocab: "Text | None", form: str | None) -> None:
    if form is not None and form not in VOCAB_FORMATS:
        raise OptionError(f"{option('vocab_format')} is {' or '.join(VOCAB_FORMATS)}, not {form!r}")
    if form is not None and vocab is None:
        raise OptionError(
            f"{option('vocab_format')} says how a word list is read, so it needs"
            f" {option(vocab='FILE')}"
        )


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
        raise OptionError(f"{option('prune')} needs commas between its thresholds: {suggestion}")
    if not re.fullmatch(r" *\d+ *(, *\d+ *)*", text):
        raise OptionError(
            f"{option('prune')} takes counts with commas, such as 0,0,1; not {text!r}"
        )
    return [int(item) for item in text.split(",")]
