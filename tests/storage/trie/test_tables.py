import numpy as np
import pytest

from ngram_lm.runtime.tasks.columns import Allocator
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.storage.trie.level import spell_run
from ngram_lm.training.gathering import (
    count_statistics,
    read_text,
)
from ngram_lm.training.options import (
    TrainOptions,
)
from ngram_lm.training.smoothing import smoother_for
from ngram_lm.training.smoothing.estimation import estimate


@pytest.mark.parametrize("prune", [0, "1,1,2"])
@pytest.mark.parametrize("folder", [None, "."])
def test_suffix_links_survive_count_pruning(emma, prune, folder):
    counting = TrainOptions(order=4, prune=prune)
    workspace = Workspace(1, False, Allocator(folder), 500, 2000)
    statistics = count_statistics(counting, read_text(counting, emma[:300], workspace), workspace)
    tables = estimate(smoother_for("kneser-ney"), statistics, keep_suffixes=True)
    levels = tables.levels
    spelled = [spell_run(levels[:n], slice(0, len(levels[n - 1]))) for n in range(1, 5)]
    for below, ngrams, suffixes in zip(spelled, spelled[1:], tables.suffixes[1:]):
        assert np.array_equal(below[:, suffixes[:]], ngrams[1:])
