"""Mixes models, with weights that are given or fitted on held-out text."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from ngram_lm.api.loader import ModelOrPath, list_of_models, opened
from ngram_lm.api.model import Model
from ngram_lm.errors import OptionError, real_number
from ngram_lm.runtime.kernels import F64
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.scoring.passages import Scored
from ngram_lm.scoring.scorer import scorer_for
from ngram_lm.storage.layouts import pack
from ngram_lm.storage.loading import in_memory
from ngram_lm.storage.trie.tables import Tables
from ngram_lm.text.reading.options import TextKeywords, TextOptions
from ngram_lm.text.reading.passage import Passage
from ngram_lm.text.reading.reader import Text, paths_in, read
from ngram_lm.training.editing.mixing import fit_weights, mix_tables, tokenizing_alike

if TYPE_CHECKING:
    from typing_extensions import Unpack


def mix(
    models: Iterable[ModelOrPath],
    weights: Iterable[float] | None = None,
    *,
    dev: Text | None = None,
    compact: bool = False,
    threads: int | None = None,
    progress: bool = False,
    **text_options: "Unpack[TextKeywords]",
) -> Model:
    """One normalised back-off model. Its `smoothing` tells the weights."""
    workspace = Workspace.local(threads, progress)
    tables = mixed_tables(models, weights, dev, TextOptions(**text_options), workspace)
    return Model(in_memory(pack(tables, workspace, compact), workspace))


def mixed_tables(
    models: Iterable[ModelOrPath],
    weights: Iterable[float] | None,
    dev: Text | None,
    options: TextOptions,
    workspace: Workspace,
) -> Tables:
    models = list_of_models(models)
    if len(models) < 2:
        raise OptionError("mixing takes at least two models")
    if (weights is None) == (dev is None):
        raise OptionError("give either --weights, or --dev with a text to fit the weights on")
    shares = None if weights is None else _checked(weights, len(models))
    paths_in(dev)  # A missing file is found before the work.
    loaded = [opened(model, workspace) for model in models]
    storages, joint = tokenizing_alike([model.storage for model in loaded], options, workspace)
    tables = [storage.tables(workspace) for storage in storages]
    scorers = [scorer_for(storage, options) for storage in storages]

    def score(passage: Passage) -> F64:
        spans = passage.spans(joint.tokenizer)
        scores = [scorer.score(spans) for scorer in scorers]
        shared = map(Scored.with_oov_costs, scores, joint.log10_unk_shares)
        # A model without </s> gives it probability 0, if another has it.
        predicted = np.any([each.predicted for each in scores], axis=0)
        return np.array([each.log10_probs[predicted] for each in shared])

    if shares is None:
        assert dev is not None
        scores = workspace.run(score, read(dev, options), "scoring")
        shares = fit_weights(np.concatenate([np.empty((len(loaded), 0)), *scores], axis=1))
    return mix_tables(tables, shares, joint, workspace)


def _checked(weights: Iterable[float], count: int) -> F64:
    listed = weights if isinstance(weights, Iterable) else [weights]
    shares = np.array([real_number(each, "each of --weights") for each in listed])
    if shares.shape != (count,) or not (shares >= 0).all() or not abs(shares.sum() - 1) <= 0.011:
        raise OptionError(
            f"--weights takes {count} numbers, one for each model, from 0 to 1 and with a sum of 1"
        )
    return shares / shares.sum()
