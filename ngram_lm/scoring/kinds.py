"""Gives a storage the kind of model that its bytes stand for."""

from weakref import WeakValueDictionary

from ngram_lm.scoring.language_model import LanguageModel
from ngram_lm.storage.base import NgramStorage, Storage

_in_use: "WeakValueDictionary[int, LanguageModel]" = WeakValueDictionary()  # By their storage's id.


def language_model(storage: Storage) -> LanguageModel:
    """Callers share a model for as long as any of them holds it, with all that it has prepared."""
    if (model := _in_use.get(id(storage))) is None:
        model = _in_use[id(storage)] = _new(storage)
    return model


def _new(storage: Storage) -> LanguageModel:
    if isinstance(storage, NgramStorage):
        from ngram_lm.scoring.backoff.model import BackoffModel

        return BackoffModel(storage)

    from ngram_lm.scoring.ensemble.model import Ensemble
    from ngram_lm.scoring.mixture import Mixture
    from ngram_lm.storage.ensemble.storage import EnsembleStorage
    from ngram_lm.storage.mixture.storage import MixtureStorage

    if isinstance(storage, EnsembleStorage):
        return Ensemble(storage)
    assert isinstance(storage, MixtureStorage)
    return Mixture(storage, list(map(language_model, storage.parts)))
