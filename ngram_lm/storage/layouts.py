"""The layouts of `.nglm`. A new one is a folder, and a case in each function here."""

from collections import deque

import numpy as np

from ngram_lm.errors import InputError, NgramError
from ngram_lm.runtime.kernels import U8
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.storage.base import Storage
from ngram_lm.storage.ensemble import storage as ensemble
from ngram_lm.storage.ensemble.parts import Contents, EnsembleTables
from ngram_lm.storage.fast import storage as fast
from ngram_lm.storage.nglm import Container, Packed, Section


def pack(tables: Contents | Storage, workspace: Workspace, compact: bool | None = False) -> Packed:
    """`compact=None` keeps the layout. Each level is let go as soon as it has been written."""
    if isinstance(tables, Storage):
        if tables.layout == "compact" and (compact or compact is None):
            return _copy(tables)
        tables = tables.contents(workspace)
    if isinstance(tables, EnsembleTables):
        return ensemble.pack(tables, lambda part: pack(part, workspace, compact), workspace)
    if compact or (compact is None and tables.were_compact):
        from ngram_lm.storage.compact import packing

        return packing.pack(tables, workspace)
    return fast.pack(tables, workspace)


def _copy(storage: Storage) -> Packed:
    """The same sections, since packing would round them again. The description may be new."""
    container = Container.parse(storage.data, storage.origin.name)
    stale = vars(storage.description).keys() - (described := storage.description.as_dict())
    header = {key: value for key, value in container.header.items() if key not in stale}
    sections = deque[Section]([storage.data.view(np.uint32)[container.header_cells :]])
    return Packed(header | described, sections)


def open_nglm(data: U8, name: str, verify: bool, workspace: Workspace) -> Storage:
    """The header is always checked. `verify` also checks the sum of all the other bytes."""
    try:
        container = Container.parse(data, name)
        storage = _storage_in(container)
    except InputError:
        raise
    except (
        NgramError,
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        RecursionError,
    ) as error:
        raise InputError(
            f"{name} is damaged: its header makes no sense ({error}); copy or train it again"
        ) from error
    if verify:
        container.verify(workspace)
    return storage


def _storage_in(container: Container) -> Storage:
    layout = container.header.get("layout", "fast")
    if layout == "fast":
        return fast.FastStorage(container)
    if layout == "compact":
        from ngram_lm.storage.compact.storage import CompactStorage

        return CompactStorage(container)
    if layout == ensemble.LAYOUT:
        return ensemble.EnsembleStorage(container, _storage_in)
    raise InputError(f"{container.name} has the unknown layout {layout!r:.40}; upgrade ngram-lm")
