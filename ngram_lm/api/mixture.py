"""Mixes models, with weights that are given or fitted on held-out text."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from ngram_lm.api.loader import ModelOrPath, list_of_models, opened
from ngram_lm.api.model import Model
from ngram_lm.errors import OptionError, as_list, option, real_number
from ngram_lm.runtime.kernels import F64
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.scoring.mixture import Mixture
from ngram_lm.scoring.scorer import scorer_for
from ngram_lm.storage.layouts import pack
from ngram_lm.storage.loading import in_memory
from ngram_lm.storage.mixture.storage import MixtureStorage
from ngram_lm.text.reading.options import TextKeywords, TextOptions
from ngram_lm.text.reading.reader import Text, paths_in, read
from ngram_lm.training.editing.mixing import fit_weights, mixture_of

if TYPE_CHECKING:
    from typing_extensions import Unpack


def mix(
    models: Iterable[ModelOrPath],
    weights: Iterable[float] | None = None,
    *,
    dev: Text | None = None,
    merge: bool = False,
    compact: bool = False,
    threads: int | None = None,
    progress: bool = False,
    **text_options: "Unpack[TextKeywords]",
) -> Model:
    """The weighted sum of the models' probabilities. Its `smoothing` tells the weights.

    With `merge`, it is one back-off model, which is quicker but only close to that sum.
    """
    workspace = Workspace.local(threads, progress)
    mixture = weighted(models, weights, dev, TextOptions(**text_options), workspace)
    if not (merge or compact):
        return Model(mixture)
    contents = mixture.merged(workspace) if merge else mixture
    return Model(in_memory(pack(contents, workspace, compact), workspace))


def weighted(
    models: Iterable[ModelOrPath],
    weights: Iterable[float] | None,
    dev: Text | None,
    options: TextOptions,
    workspace: Workspace,
) -> MixtureStorage:
    models = list_of_models(models)
    if len(models) < 2:
        raise OptionError("mixing takes at least two models")
    if (weights is None) == (dev is None):
        raise OptionError(
            f"give either {option('weights')}, or {option('dev')} with a text to fit the weights on"
        )
    shares = None if weights is None else _checked(weights, len(models))
    paths_in(dev)  # A missing file is found before the work.
    parts = [opened(model, workspace) for model in models]  # They keep what they have prepared.
    mixture = mixture_of([part.storage for part in parts], options, shares)
    if dev is None:
        return mixture
    by_part = Mixture(mixture, [part.lm for part in parts]).log10_probs_by_part
    scores = scorer_for(mixture, options).stream(
        lambda _, scored: by_part(scored.run)[:, scored.predicted], read(dev, options), workspace
    )
    fitted = fit_weights(np.concatenate([np.empty((len(parts), 0)), *scores], axis=1))
    return MixtureStorage.of(mixture.parts, fitted, mixture.description.tokenizer)


def _checked(weights: Iterable[float], count: int) -> F64:
    listed = as_list(weights)
    shares = np.array([real_number(each, f"each of {option('weights')}") for each in listed])
    if shares.shape != (count,) or not (shares >= 0).all() or not abs(shares.sum() - 1) <= 0.011:
        raise OptionError(
            f"{option('weights')} takes {count} numbers, one for each model, from 0 to 1 and with"
            " a sum of 1"
        )
    return shares / shares.sum()
