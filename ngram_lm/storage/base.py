"""What a model needs of its storage."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from copy import copy, deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from ngram_lm.errors import InputError, damaged, option
from ngram_lm.runtime.kernels import U8
from ngram_lm.runtime.tasks.caching import cached_property
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.storage.lookups import Lookups
from ngram_lm.storage.trie.description import Description
from ngram_lm.storage.trie.tables import Tables
from ngram_lm.text.vocabulary import Vocabulary


class Origin(NamedTuple):
    """Where a storage came from."""

    reopen: Callable[[], "Storage"]  # Goes into a pickle in place of the storage.
    name: str = "the model"
    path: Path | None = None
    is_trusted: bool = True  # Whether this process packed the bytes itself.
    arpa_bytes: int | None = None  # The size of the ARPA file that it packed them from.
    is_overwritten: Callable[[], bool] | None = None  # If the bytes are mapped from a user's file.


@contextmanager
def not_overwritten(name: str, is_overwritten: Callable[[], bool] | None) -> Iterator[None]:
    """Around work that reads a file's bytes. An error if it is mapped, and has been written to.

    It checks first too, since reading past the end of a file that has shrunk kills the process.
    """

    def check() -> None:
        if is_overwritten and is_overwritten():
            raise InputError(
                f"{name} was overwritten while it was in use; load it again, and replace a large"
                " file with `mv`, not with `cp`"
            )

    check()
    try:
        yield
    finally:
        check()


class Storage(ABC):
    """Holds the bytes of a model, and says what they are."""

    layout: str
    has_classes = False
    has_cache = False  # Whether a score depends on the document so far.

    data: U8  # The whole file, mapped or in memory.
    checksum: str  # Tells this model from another that has taken over its file's name.
    description: Description
    ngrams: list[int]  # How many are listed, by order.
    origin: Origin  # `loading` sets this.

    @property
    def order(self) -> int:
        return len(self.ngrams)

    @property
    def nbytes(self) -> int:
        return self.origin.arpa_bytes or self.data.nbytes

    @property
    @abstractmethod
    def ngram_storages(self) -> "list[NgramStorage]":
        """Those of all the back-off models that the model is made of."""

    @cached_property
    @abstractmethod
    def vocabulary(self) -> Vocabulary:
        """Raises an error, with the reason, if the file does not spell its words."""

    @property
    def has_vocabulary(self) -> bool:
        return True

    @property
    def word_lines(self) -> bytes:
        """The words, each followed by LF. A storage may have them without its whole vocabulary."""
        return self.vocabulary.lines

    @property
    def vocabulary_digest(self) -> str:
        return self.vocabulary.digest

    def unchanged(self) -> AbstractContextManager[None]:
        return not_overwritten(self.origin.name, self.origin.is_overwritten)

    def tables(self, workspace: Workspace) -> Tables:
        """The model as one back-off model, in arrays of its own, for editing and checking."""
        with self.unchanged():
            return self.listed(workspace).contiguous(workspace)

    def listed(self, workspace: Workspace) -> Tables:
        """The same, but they may be views of the bytes, which must then stay `unchanged`."""
        from ngram_lm.storage.trie.validation import is_valid

        tables = self._list(workspace)
        if not (self.origin.is_trusted or is_valid(tables, workspace)):
            raise self.damaged()
        return tables

    @abstractmethod
    def _list(self, workspace: Workspace) -> Tables:
        """Raises an error, with the reason, if the n-grams cannot be listed."""

    def info(self, class_of: str | None = None) -> dict[str, Any]:
        """The fields of `info --json`. `class_of` asks for a word's classes too."""
        if class_of is not None:
            raise InputError(
                f"{option('class_of')} needs a model that was trained with {option(classes=True)}"
            )
        description, arpa_bytes = self.description, self.origin.arpa_bytes
        return {
            "order": self.order,
            "ngrams": list(self.ngrams),
            "smoothing": description.smoothing,
            "parameters": deepcopy(description.parameters),
            "tokenizer": description.tokenizer.name,
            **description.tokenizer.switches,
            "bos": description.has_bos,
            "eos": description.has_eos,
            "layout": self.layout if arpa_bytes is None else "arpa",
            "bytes": self.nbytes,
        }

    def damaged(self, how: str = "its n-grams are out of order or out of range") -> InputError:
        return damaged(self.origin.name, how)

    def described(self, **changes: Any) -> "Storage":
        """The same n-grams under another description, such as one with other text options."""
        other = copy(self)
        other.description = replace(self.description, **changes)
        return other

    def __copy__(self) -> "Storage":
        other = object.__new__(type(self))
        vars(other).update(vars(self))
        return other

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self.origin.reopen, self.description)


class NgramStorage(Storage):
    """That of a back-off model. It answers look-ups, and may be able to list its n-grams."""

    max_normalization_error = 1e-3  # How far from 1 rounding may take the sum of a context.
    lists_followers = True  # Whether its `lookups` are `ListingLookups`.

    @cached_property
    @abstractmethod
    def lookups(self) -> Lookups: ...

    @property
    def ngram_storages(self) -> "list[NgramStorage]":
        return [self]


def _restore(reopen: Callable[[], Storage], description: Description) -> Storage:
    storage = reopen()
    return storage if storage.description == description else storage.described(**vars(description))
