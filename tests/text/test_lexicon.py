import numpy as np
import pytest

from ngram_lm.text.lexicon import SPECIAL_WORDS, Lexicon
from ngram_lm.text.spans import PADDING, Spans


@pytest.mark.parametrize("characters", [1, 3, 40])
def test_spans_that_touch_or_overlap_are_spelled_in_full(characters):
    text = "".join(map(chr, range(0x4E00, 0x6000)))
    words = [text[i : i + characters] for i in range(len(text) - characters)]
    starts = 3 * np.arange(len(words), dtype=np.uint32)
    lexicon = Lexicon(len(words) + 3)
    ids = lexicon.add(Spans(text.encode() + PADDING, starts, starts + 3 * characters))
    assert ids.tolist() == list(range(3, 3 + len(words)))
    assert lexicon.spelling == SPECIAL_WORDS + "".join(f"{word}\n" for word in words).encode()
