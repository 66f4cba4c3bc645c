"""Lists the files of records as Arrow's datasets do, with the fields that folder names give."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import unquote

from ngram_lm.errors import warn
from ngram_lm.text.reading.files import STANDARD_STREAM, list_files, name_of
from ngram_lm.text.reading.formats import may_hold_records
from ngram_lm.text.reading.options import TextOptions

if TYPE_CHECKING:
    _LocalPath = Path
else:
    _LocalPath = type(Path())  # Before Python 3.12, `Path` itself cannot have subclasses.

_MISSING = "__HIVE_DEFAULT_PARTITION__"
_MOST_NAMED = 10


class PartitionField(NamedTuple):
    name: str
    value: str | int | None
    is_number: bool


class _PartitionFile(_LocalPath):
    """A file below folders such as `lang=en`. It keeps their fields on its way to a worker."""

    fields: tuple[PartitionField, ...] = ()

    def __reduce__(self) -> tuple[Any, ...]:
        return with_partition, (str(self), self.fields)


def partition_of(path: Path) -> tuple[PartitionField, ...]:
    return path.fields if isinstance(path, _PartitionFile) else ()


def with_partition(path: Path | str, fields: tuple[PartitionField, ...]) -> Path:
    if not fields:
        return Path(path)
    file = _PartitionFile(path)
    file.fields = fields
    return file


def record_files(path: Path, options: TextOptions) -> list[Path]:
    """Without those of a folder that cannot hold records. If none can, reading one says why."""
    found = list_files(path)
    kept = [file for file in found if file == path or may_hold_records(file, options)] or found
    if others := [name_of(file) for file in sorted({*found} - {*kept})]:
        more = f" and {len(others) - _MOST_NAMED:,} more" * (len(others) > _MOST_NAMED)
        warn(f"left out what holds no records: {', '.join(others[:_MOST_NAMED])}{more}")
    return kept


def partitioned(found: list[Path], given: list[Path]) -> list[Path]:
    """Only the folders count that lie below the one in which all the given paths are."""
    if any(map(partition_of, given)):  # They have been listed before.
        return found
    roots = [os.path.abspath(path) for path in given if path != STANDARD_STREAM]
    drives = {Path(root).drive for root in roots}
    depth = len(Path(os.path.commonpath(roots)).parts) if len(drives) == 1 else 0
    partitions = [fields_in_folders(file, depth) for file in found]
    is_number: dict[str, bool] = {}
    for name, value in (field for fields in partitions for field in fields.items()):
        fits = value is None or bool(re.fullmatch(r"-?[0-9]{1,9}", value))
        is_number[name] = is_number.get(name, True) and fits

    def typed(name: str, value: str | None) -> PartitionField:
        return PartitionField(
            name, int(value) if value and is_number[name] else value, is_number[name]
        )

    return [
        with_partition(file, tuple(typed(name, fields.get(name)) for name in is_number))
        for file, fields in zip(found, partitions)
    ]


def fields_in_folders(file: Path, depth: int = 0) -> dict[str, str | None]:
    folders = () if file == STANDARD_STREAM else Path(os.path.abspath(file)).parts[depth:-1]
    pairs = (name_of(Path(folder)).split("=", 1) for folder in folders if "=" in folder[1:])
    return {unquote(name): None if value == _MISSING else unquote(value) for name, value in pairs}
