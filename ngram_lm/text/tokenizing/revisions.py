"""Which rules a model was tokenised by: ours, and those of the NLTK that was installed."""

from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import xxhash

RULES = 2  # Raise this when a text gets other tokens, and say in `checks.py` which models mind.

# Something for each rule of NLTK's word tokenizer, and each kind of question that Punkt is asked.
_SAMPLE = """
    Mr. Lee's dogs' toys (3,000 of them) cost $4.50, or 5% & more; [a] {b} <c> @d #e *f* g/h 1:30!
    I'm sure you'll say he'd, we're, they've, can't, won't, DON'T, cannot, gimme, gonna, gotta,
    lemme, wanna go, d'ye, more'n, 'tis, 'twas, o'clock: 'yes' ``no'' well--so... But why? so that
    No. 5 won in 1815. and in 1816. Then etc. The end etc. and so on etc. Smith left. he came. 2 go!
"""


class Revision(NamedTuple):
    """The defaults are for version 0.1.0, whose files do not say."""

    rules: int = 1
    nltk: str = "3.10.4"
    nltk_digest: str = "bd42a46f5c223158"  # Of what that NLTK made of the sample.

    @classmethod
    def today(cls, uses_nltk: bool) -> "Revision":
        return cls(RULES, _nltk_version(), _nltk_digest()) if uses_nltk else cls(RULES, "", "")

    def had_other_nltk(self) -> bool:
        """NLTK is slow to import, so it is asked only if its version differs."""
        is_new = self.nltk not in ("", _nltk_version())
        return is_new and self.nltk_digest != _nltk_digest()


@cache
def _nltk_version() -> str:
    """From NLTK's own file, since `importlib.metadata` takes longer to import than a small job."""
    spec: Any = find_spec("nltk")
    return spec.loader.get_data(str(Path(spec.origin).with_name("VERSION"))).decode().strip()


@cache
def _nltk_digest() -> str:
    from ngram_lm.text.tokenizing.nltk_modules import destructive, punkt

    answers = destructive.NLTKWordTokenizer().tokenize(_SAMPLE)
    answers += punkt.PunktSentenceTokenizer().tokenize(_SAMPLE)
    return xxhash.xxh3_64_hexdigest("\n".join(answers).encode())
