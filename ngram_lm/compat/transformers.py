"""Puts a model into `generate` of Hugging Face's transformers, which this does not import."""

import math
from typing import Any

import numpy as np

from ngram_lm.api.model import Model
from ngram_lm.errors import InputError, OptionError, option, warn

_MOST_PADDING = 0.05  # A network's output may have some columns that no piece has.


class LogitsProcessor:
    """Adds `weight` times the model's natural log probability to the score of each next token."""

    def __init__(self, model: Model, weight: float = 0.3) -> None:
        if not 0 <= weight < math.inf:
            raise OptionError(f"the weight must be a number from 0 up, not {weight!r}")
        self.model, self.weight = model, weight
        model.logits([], last=True)  # A model whose words have no ids is refused now.
        if model.storage.description.has_eos and model.tokenizer.eos_id is None:
            warn(
                "no token stands for this model's </s>, so it will keep the text from ending; name"
                f" the network's last token with {option('eos_token')} when you train or load the"
                " model"
            )

    def __call__(self, input_ids: Any, scores: Any) -> Any:
        """Both are tensors or arrays, with a row for each sequence."""
        if not self.weight:
            return scores
        logits, width = self.model.logits(input_ids, last=True), scores.shape[-1]
        pieces = logits.shape[-1]
        if not pieces <= width <= pieces * (1 + _MOST_PADDING):
            raise InputError(
                f"the network scores {width:,} tokens, but the model's tokenizer has {pieces:,};"
                " train the model with the network's tokenizer"
            )
        added = np.full(scores.shape, -np.inf, np.float32)
        np.multiply(logits, self.weight, out=added[..., :pieces])
        return scores + (scores.new_tensor(added) if hasattr(scores, "new_tensor") else added)
