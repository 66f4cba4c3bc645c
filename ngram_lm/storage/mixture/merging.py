"""Linear interpolation of back-off models into one back-off model."""

from collections.abc import Sequence

from ngram_lm.runtime.kernels import F64
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.storage.mixture.union import ModelUnion, Part
from ngram_lm.storage.trie.completion import with_suffixes
from ngram_lm.storage.trie.description import Description
from ngram_lm.storage.trie.normalization import Linked, normalized, require_usable_backoffs
from ngram_lm.storage.trie.tables import Tables
from ngram_lm.text.vocabulary import Vocabulary


def merge(
    models: Sequence[Tables],
    weights: F64,
    log10_unk_shares: F64,
    vocabulary: Vocabulary,
    description: Description,
    workspace: Workspace,
) -> Tables:
    """The union of the n-grams, each with the weighted sum of the models' full probabilities."""
    for model in models:
        require_usable_backoffs(model)
    models = [with_suffixes(model, workspace).contiguous(workspace) for model in models]
    union = ModelUnion(list(map(Part, models, weights, log10_unk_shares)), vocabulary, workspace)
    tables = Tables(vocabulary, union.table_levels(), description)
    return normalized(Linked(tables, union.links, workspace))
