"""Tells the user when so many words are unknown that the text options must be wrong."""

import re
from collections.abc import Callable

import numpy as np

from ngram_lm.errors import option, warn
from ngram_lm.runtime.kernels import U32
from ngram_lm.text.framing import Framed
from ngram_lm.text.lexicon import EOS, UNK
from ngram_lm.text.spans import Spans
from ngram_lm.text.tokenizing.tokenizer import Tokenizer

_SAMPLE = 3000  # Tokens.
_MANY, _LARGE_SHARE = 5, 0.05
_AT_EDGES = re.compile(r"""^["'“‘(]+(?=\w)|(?<=\w\w)[.,;:!?"'”’)]+$""")
# What each option does to a word, near enough.
_CHANGES: dict[str, tuple[dict[str, object], Callable[[str], str]]] = {
    "capitals": ({"lowercase": True}, str.lower),
    "punctuation": (
        {"tokenizer": "words", "split_sentences": True},
        lambda word: _AT_EDGES.sub("", word),
    ),
}


def warn_of_missing_options(
    spans: Spans, framed: Framed, tokenizer: Tokenizer, ids_of: Callable[[Spans], U32]
) -> None:
    """If an option would make many unknown words known, and would change hardly any known ones."""
    tokens, origins = framed.tokens[:_SAMPLE], framed.origins[:_SAMPLE]
    least = max(_MANY, _LARGE_SHARE * len(tokens))
    if tokenizer.file or np.count_nonzero(tokens == UNK) < least:
        return
    unknown, known = (
        list(map(spans.token, origins[x].tolist())) for x in (tokens == UNK, tokens > EOS)
    )
    missing, needed = [], dict[str, object]()
    for name, (options, change) in _CHANGES.items():
        changed = "".join(f"{change(word)}\n" for word in unknown)
        found = np.count_nonzero(ids_of(Spans.of_lines(changed.encode())))
        if found >= max(least, 10 * sum(change(word) != word for word in known)):
            missing.append(name)
            needed = options | needed
    if missing:
        warn(
            f"many unknown words have {' or '.join(missing)}, which the model's words lack; if it"
            f" was trained with {option(**needed)}, give the same here"
        )


def warn_if_mostly_unknown(oov: int, words: int) -> None:
    """The text never varies, so Python shows it only once for a call in a loop."""
    if 2 * oov > words:
        warn(
            "over 50% of the words are out of vocabulary (OOV), so the figures say little; the"
            f" text may need the model's text options ({option(lowercase=True)},"
            f" {option(tokenizer='words')}, or {option(tokenizer='chars')} for Chinese and"
            " Japanese)"
        )
