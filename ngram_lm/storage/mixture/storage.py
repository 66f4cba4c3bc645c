"""Holds the parts of a mixture, without copying them.

In a file, each part is a section with the bytes of its own file, which may be one of KenLM's.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import zip_longest
from typing import Any

import numpy as np
import xxhash

from ngram_lm.errors import notice
from ngram_lm.runtime.kernels import F64, U8
from ngram_lm.runtime.tasks.caching import cached_property
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.storage.base import NgramStorage, Origin, Storage
from ngram_lm.storage.nglm import Container, Packed, Section, as_section, in_memory
from ngram_lm.storage.trie.description import Description
from ngram_lm.storage.trie.tables import Tables
from ngram_lm.text.tokenizing.tokenizer import Tokenizer
from ngram_lm.text.vocabulary import Vocabulary

LAYOUT = "mixture"


class MixtureStorage(Storage):
    """A part's `<unk>` probability is shared evenly among `<unk>` and the words that it lacks."""

    layout = LAYOUT

    def __init__(self, parts: Sequence[Storage], weights: F64, description: Description) -> None:
        self._parts, self.weights, self.description = list(parts), weights, description
        self.has_classes = any(part.has_classes for part in parts)
        self.has_cache = any(part.has_cache for part in parts)
        identity = repr([*(part.checksum for part in parts), weights.tolist()])
        self.checksum = xxhash.xxh3_64_hexdigest(identity.encode())

    @classmethod
    def of(cls, parts: Sequence[Storage], weights: F64, tokenizer: Tokenizer) -> "MixtureStorage":
        description = _described([part.description for part in parts], weights, tokenizer)
        mixture = cls(parts, weights, description)
        mixture.origin = Origin(partial(cls.of, parts, weights, tokenizer), "the mixture")
        return mixture

    @classmethod
    def opened(cls, container: Container, open_part: Callable[[U8], Storage]) -> "MixtureStorage":
        header = container.header
        parts = list(map(open_part, container.sections(header["part_bytes"])))
        weights = np.array(header["weights"], np.float64)
        if weights.shape != (len(parts),) or not (
            weights.min() >= 0 and np.isclose(weights.sum(), 1)
        ):
            raise ValueError("the weights are not those of the parts")
        mixture = cls(parts, weights, Description.from_dict(header))
        mixture.data = container.data
        return mixture

    @cached_property
    def parts(self) -> list[Storage]:
        """Those that lie in the mixture's own file have its origin."""
        for part in self._parts:
            vars(part).setdefault("origin", self.origin)
        return self._parts

    @cached_property
    def data(self) -> U8:  # type: ignore[override]
        return in_memory(self.packed([part.data for part in self.parts]), Workspace())

    @contextmanager
    def unchanged(self) -> Iterator[None]:
        with ExitStack() as checks:
            for part in self.parts:
                checks.enter_context(part.unchanged())
            yield

    def packed(self, parts: list[U8]) -> Packed:
        """From the bytes of each part."""
        header = {
            "layout": LAYOUT,
            **self.description.as_dict(),
            "weights": self.weights.tolist(),
            "part_bytes": [part.nbytes for part in parts],
        }
        return Packed(header, deque[Section](map(as_section, parts)))

    @property
    def nbytes(self) -> int:
        """Without the header, unless it has been made."""
        return super().nbytes if "data" in vars(self) else sum(x.data.nbytes for x in self.parts)

    @property
    def order(self) -> int:
        return max(part.order for part in self._parts)

    @cached_property
    def ngrams(self) -> list[int]:  # type: ignore[override]
        """An n-gram of two or more words counts once for each part that lists it."""
        counts = zip_longest(*(part.ngrams[1:] for part in self.parts), fillvalue=0)
        return [self.description.listed_words(len(self.vocabulary)), *map(sum, counts)]

    @property
    def ngram_storages(self) -> list[NgramStorage]:
        return [each for part in self.parts for each in part.ngram_storages]

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary.union([part.vocabulary for part in self.parts], Workspace.local())[0]

    @property
    def log10_unk_shares(self) -> F64:
        return -np.log10([1 + len(self.vocabulary) - len(part.vocabulary) for part in self.parts])

    def merged(self, workspace: Workspace) -> Tables:
        from ngram_lm.storage.mixture.merging import merge

        models, shares = [part.tables(workspace) for part in self.parts], self.log10_unk_shares
        return merge(models, self.weights, shares, self.vocabulary, self.description, workspace)

    def _list(self, workspace: Workspace) -> Tables:
        tables = self.merged(workspace)
        notice("merged the mixture into one back-off model, which is close to it but not exact")
        return tables

    def info(self, class_of: str | None = None) -> dict[str, Any]:
        shown = "order", "ngrams", "smoothing", "layout"
        parts = [
            {"weight": weight, **{name: info[name] for name in shown}}
            for weight, info in zip(self.weights.tolist(), (part.info() for part in self.parts))
        ]
        return super().info(class_of) | {"parts": parts}


def _described(parts: list[Description], weights: F64, tokenizer: Tokenizer) -> Description:
    """The mixture has each special word that any of its parts has."""
    unk_spellings = {part.unk_spelling for part in parts if part.lists_unk}
    return Description(
        smoothing="mixture:" + ",".join(f"{weight:.6g}" for weight in weights),
        tokenizer=tokenizer,
        lists_unk=bool(unk_spellings),
        has_bos=any(part.has_bos for part in parts),
        has_eos=any(part.has_eos for part in parts),
        unk_spelling=unk_spellings.pop() if len(unk_spellings) == 1 else "<unk>",
    )
