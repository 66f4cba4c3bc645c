"""Gives a storage the model that its bytes stand for."""

from ngram_lm.scoring.language_model import LanguageModel
from ngram_lm.storage.base import Storage


def language_model(storage: Storage) -> LanguageModel:
    return LanguageModel(storage)
