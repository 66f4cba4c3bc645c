"""The figures of a model on a text, and what they may be compared with."""

import math
from dataclasses import asdict, dataclass
from typing import Any

from ngram_lm.errors import InputError
from ngram_lm.evaluation import bootstrap
from ngram_lm.evaluation.tally import Tally
from ngram_lm.runtime.arrays.logarithms import BITS_PER_LOG10
from ngram_lm.scoring.passages import Scorer, Settings
from ngram_lm.text.tokenizing.tokenizer import Tokenizer

# A tokenizer that gives both texts of a pair the same tokens loses that kind of information.
_DIFFERENCES = {
    "case": ("The", "the"),
    "spacing": ("no, yes", "no , yes"),
    "accents": ("café", "cafe"),
    "digits": ("12", "20"),
}


@dataclass(frozen=True)
class Evaluation:
    sentences: int
    words: int
    tokens: int
    oov: int
    zero_probability: int
    log10_prob: float
    entropy: float  # Bits per token.
    perplexity: float
    perplexity_excluding_oov: float
    perplexity_interval: tuple[float, float] | None  # 95%. None if there are too few sentences.
    signature: str
    bytes: int  # Of the text in UTF-8, with one for each line's end.
    bits_per_byte: float
    ignored: tuple[str, ...]  # What the model was not charged for, so that the last is too low.
    unit: str  # What `words` counts.

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)


def summarize(tally: Tally, scorer: Scorer) -> Evaluation:
    log10_prob, known, tokens, words, oov, zeros = (float(each.sum()) for each in tally.blocks)
    if not tokens:
        raise InputError("there are no words in the text to evaluate")
    bits = 0 - log10_prob * BITS_PER_LOG10
    return Evaluation(
        sentences=tally.sentences,
        words=int(words),
        tokens=int(tokens),
        oov=int(oov),
        zero_probability=int(zeros),
        log10_prob=log10_prob,
        entropy=bits / tokens,
        perplexity=_perplexity(log10_prob / tokens),
        perplexity_excluding_oov=_perplexity(known / (tokens - oov) if tokens > oov else math.nan),
        perplexity_interval=_interval(tally),
        signature=f"{_describe(scorer)}|text:{tally.text_digest}",
        bytes=tally.bytes,
        bits_per_byte=bits / tally.bytes,
        ignored=ignored_by(scorer.settings, has_oov=oov > 0),
        unit=unit_of(scorer.settings.tokenizer),
    )


def unit_of(tokenizer: Tokenizer) -> str:
    """What people call one of its tokens."""
    return "piece" if tokenizer.file else "character" if tokenizer.name == "chars" else "word"


def in_words(names: tuple[str, ...]) -> str:
    """As in "case, spacing and line ends"."""
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def _interval(tally: Tally) -> tuple[float, float] | None:
    if tally.sentences < bootstrap.FEWEST_SENTENCES:
        return None
    if tally.blocks.zeros.any():
        return math.inf, math.inf
    low, high = bootstrap.interval(tally.blocks.log10_prob, tally.blocks.tokens)
    return _perplexity(high), _perplexity(low)


def _perplexity(mean_log10_prob: float) -> float:
    return math.inf if mean_log10_prob < -308 else float(10**-mean_log10_prob)


def ignored_by(settings: Settings, has_oov: bool) -> tuple[str, ...]:
    """What the tokens do not say about the text."""
    tokenizer = settings.tokenizer
    probe = "".join(f"{text}\n" for pair in _DIFFERENCES.values() for text in pair)
    rows = [row.split() for row in tokenizer(probe.encode()).split(b"\n")]
    is_lost = {name: one == other for name, one, other in zip(_DIFFERENCES, rows[::2], rows[1::2])}
    is_lost["spacing"] |= tokenizer.split_sentences
    is_lost["line ends"] = not settings.eos
    is_lost[f"the spelling of OOV {unit_of(tokenizer)}s"] = has_oov and not settings.spell_oov
    return tuple(filter(is_lost.__getitem__, is_lost))


def _describe(scorer: Scorer) -> str:
    settings = scorer.settings
    switches = {
        "lowercase": settings.tokenizer.lowercase,
        "split": settings.tokenizer.split_sentences,
        "empty": settings.keep_empty,
        "bos": settings.bos,
        "eos": settings.eos,
    }
    extras = {"spelled": settings.spell_oov, "cache": scorer.storage.has_cache}
    switches |= {name: True for name in extras if extras[name]}
    options = "|".join(f"{name}:{'yes' if on else 'no'}" for name, on in switches.items())
    vocabulary = scorer.storage.vocabulary_digest
    return f"tokenizer:{settings.tokenizer.signature}|{options}|vocab:{vocabulary}"
