"""The stated limits. Most follow from the 32-bit offsets in the arrays."""

from ngram_lm.errors import InputError

MAX_ORDER = 50
MAX_TOKEN_BYTES = 1 << 20
MAX_LINE_BYTES = 1 << 30
MAX_WORDS = (1 << 31) - 1
MAX_VOCABULARY_BYTES = (1 << 32) - 256
MAX_NGRAMS = (1 << 32) - 2
MAX_COUNT = (1 << 32) - 1


def require_within(limit: int, amount: int, what: str, fix: str) -> None:
    if amount > limit:
        raise InputError(f"{what} is over the limit of {limit:,}; {fix}")
