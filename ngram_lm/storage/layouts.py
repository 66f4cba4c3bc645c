"""The layouts of `.nglm`. A new one is a folder, and a case in each function here."""

from collections import deque
from functools import partial

import numpy as np

from ngram_lm.errors import InputError
from ngram_lm.runtime.kernels import U8
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.storage.base import NgramStorage, Storage
from ngram_lm.storage.ensemble import storage as ensemble
from ngram_lm.storage.ensemble.parts import Contents, EnsembleTables
from ngram_lm.storage.fast import storage as fast
from ngram_lm.storage.mixture.storage import MixtureStorage
from ngram_lm.storage.nglm import Container, Packed, Section, in_memory, reading_header
from ngram_lm.text.reading.signatures import KENLM_MAGIC


def pack(tables: Contents | Storage, workspace: Workspace, compact: bool | None = False) -> Packed:
    """`compact=None` keeps the layout. Each level is let go as soon as it has been written."""
    if isinstance(tables, MixtureStorage):
        return tables.packed([_bytes(part, workspace, compact) for part in tables.parts])
    if isinstance(tables, Storage):
        if tables.layout == "compact" and (compact or compact is None):
            return _copy(tables)
        if isinstance(tables, ensemble.EnsembleStorage):
            tables = tables.contents(workspace)
        else:
            tables = tables.listed(workspace)
    if isinstance(tables, EnsembleTables):
        return ensemble.pack(tables, lambda part: pack(part, workspace, compact), workspace)
    if compact or (compact is None and tables.were_compact):
        from ngram_lm.storage.compact import packing

        return packing.pack(tables, workspace)
    return fast.pack(tables, workspace)


def _bytes(part: Storage, workspace: Workspace, compact: bool | None) -> U8:
    """A part of a mixture is only packed again if its layout has to change."""
    if compact is None or part.layout in (["compact"] if compact else ["fast", "kenlm"]):
        return part.data
    return in_memory(pack(part, workspace, compact), workspace)


def _copy(storage: Storage) -> Packed:
    """The same sections, since packing would round them again. The description may be new."""
    container = Container.parse(storage.data, storage.origin.name)
    stale = vars(storage.description).keys() - (described := storage.description.as_dict())
    header = {key: value for key, value in container.header.items() if key not in stale}
    sections = deque[Section]([storage.data.view(np.uint32)[container.header_cells :]])
    return Packed(header | described, sections)


def open_binary(data: U8, name: str, verify: bool, workspace: Workspace) -> Storage:
    """The header is always checked. `verify` also checks the sum of an .nglm file's other bytes."""
    if data[0] == KENLM_MAGIC[0]:
        from ngram_lm.storage.kenlm.storage import KenlmStorage

        return KenlmStorage(data, name)
    with reading_header(name):
        container = Container.parse(data, name)
        storage = _storage_in(container)
    if verify:
        container.verify(workspace)
    return storage


def _storage_in(container: Container) -> Storage:
    layout = container.header.get("layout")
    if layout == ensemble.LAYOUT:
        return ensemble.EnsembleStorage(container, _ngrams_in)
    if layout == MixtureStorage.layout:
        open_part = partial(open_binary, name=container.name, verify=False, workspace=Workspace())
        return MixtureStorage.opened(container, open_part)
    return _ngrams_in(container)


def _ngrams_in(container: Container) -> NgramStorage:
    layout = container.header.get("layout", "fast")
    if layout == "fast":
        return fast.FastStorage(container)
    if layout == "compact":
        from ngram_lm.storage.compact.storage import CompactStorage

        return CompactStorage(container)
    raise InputError(f"{container.name} has the unknown layout {layout!r:.40}; upgrade ngram-lm")
