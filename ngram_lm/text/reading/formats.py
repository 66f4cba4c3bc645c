"""Decides how a file is read, from `--input-format`, its name and its signature; or refuses it."""

import re
from contextlib import suppress
from pathlib import Path

from ngram_lm.errors import InputError, option
from ngram_lm.text.reading import files
from ngram_lm.text.reading import signatures as known
from ngram_lm.text.reading.options import ID_FORMATS, TextOptions
from ngram_lm.text.reading.signatures import FORMAT_OF_SUFFIX, SAMPLE_BYTES, Kind, Signature

NOTES = re.compile(r"(?i)(readme|licen[cs]e)\b.*|.*\.(md|rst|html|py|sh|ya?ml|log|crc|md5|png)")


def refuse_binary(start: bytes, name: str, options: TextOptions) -> None:
    """Judges by its first bytes whether a file is text. With a NUL, no option makes it so."""
    sample = start[:SAMPLE_BYTES]
    if (options.input_format is None or 0 in sample) and (found := known.by_first_bytes(sample)):
        what = "a model, not a text: it is " * (found.kind is Kind.MODEL) + found.what
        override = (
            ""
            if 0 in sample
            else f". If it only starts like one, give {option(input_format='text')}"
        )
        raise InputError(f"{name} is {what}; {found.fix}{override}")
    if options.input_format is None and name.endswith(".bin") and 0 in sample:
        raise InputError(
            f"{name} is not text; for token ids, give {option(input_format='uint16')} or uint32"
        )
    # ASCII letters in UTF-16 pass for UTF-8, as letters with NULs between them.
    is_half_nuls = options.is_utf8 and sample.count(0) > 0.45 * (len(sample) - 1) > 2.5
    if is_half_nuls and (b"\n\0" in sample or b"\0\n" in sample):
        raise InputError(
            f"{name} looks like UTF-16; say so with {option(encoding='utf-16-le')} or utf-16-be"
        )


def refuse_as_model(start: bytes, name: str) -> None:
    """For a file that is about to be read as ARPA."""
    if (found := known.by_first_bytes(start)) is None or found is known.ARPA:
        return
    if found.kind is Kind.MODEL:
        raise InputError(f"{name} is {found.what}, which cannot be read; use the model's ARPA file")
    fix = f"; {found.fix}" * (found is known.LFS_POINTER)
    raise InputError(f"{name} is not a model: it is {found.what}{fix}")


def id_format(path: Path, options: TextOptions) -> str | None:
    """Of a file that holds nothing but token ids."""
    form = options.input_format or ("npy" if files.format_suffix(path) == ".npy" else None)
    return form if form in ID_FORMATS else None


def text_format(start: bytes, path: Path, options: TextOptions) -> str:
    """Of a file that is read without `--field`, and begins with these lines."""
    named = FORMAT_OF_SUFFIX.get(files.format_suffix(path))
    if options.input_format or named == "conllu":
        return options.input_format or "conllu"
    found = known.by_first_lines(start)
    if not (found or named) or not any(lines := known.first_lines(start)):
        return "text"
    if known.CONLLU in found and not named:
        return "conllu"
    settled = {None: (), False: (Kind.IDS,), True: (Kind.IDS, Kind.COLUMNS)}[options.ids]
    found = [_with_fields(each, start) for each in found if each.kind not in settled]
    has_ids_before_tabs = named == "tsv" and options.ids
    if named and not has_ids_before_tabs and all(x.kind is not Kind.RECORDS for x in found):
        found.insert(0, known.JSON if named == "jsonl" else known.TABLE)
    if not found:
        return "text"
    first = repr(next(filter(str.strip, lines)).split()[0][:40])
    readings = dict.fromkeys(f"{x.what.replace('{first}', first)}; {x.fix}" for x in found)
    raise InputError(
        f"{files.name_of(path)} is {'. Or it is '.join(readings)}. To read it as it is, give"
        f" {option(input_format='text')}"
    )


def _with_fields(found: Signature, start: bytes) -> Signature:
    if found is not known.JSON or not (fields := ", ".join(map(repr, _first_record(start)))):
        return found
    return found._replace(
        what="JSON Lines", fix=f"choose one of {fields:.500} with {option(field='NAME')}"
    )


def _first_record(start: bytes) -> dict[str, object]:
    import json

    with suppress(ValueError, RecursionError):
        record = json.loads(start.lstrip().partition(b"\n")[0])
        return record if isinstance(record, dict) else {}
    return {}


def record_format(path: Path, options: TextOptions) -> str:
    """Of a file that is read with `--field`. JSON Lines is the one that checks every line."""
    if named := options.input_format or FORMAT_OF_SUFFIX.get(files.format_suffix(path)):
        return named
    is_parquet = (
        not files.is_stream(path) and known.by_first_bytes(first_bytes(path)) is known.PARQUET
    )
    return "parquet" if is_parquet else "jsonl"


def may_hold_records(path: Path, options: TextOptions) -> bool:
    """For a file in a folder. Records that cannot be read count too, and so get their refusal."""
    suffix = files.format_suffix(path)
    if (suffix in FORMAT_OF_SUFFIX and suffix != ".json") or files.is_stream(path):
        return True
    if NOTES.fullmatch(path.name) and suffix != ".json":
        return False
    if found := known.by_first_bytes(start := first_bytes(path)):
        return found.kind is Kind.RECORDS or options.input_format == "csv"
    text = start.decode(options.encoding, "replace").strip("\ufeff \t\r\n")
    if suffix == ".json" and text.startswith("{") and "\n{" not in text:  # One object.
        return len(start) == SAMPLE_BYTES or _has_field(text, str(options.field))
    is_table = options.input_format in ("csv", "tsv")
    return is_table or not text or suffix == ".json" or bool(re.search(r'(?m)^\[?\s?\{\s*"', text))


def _has_field(text: str, field: str) -> bool:
    """Damaged data counts as having it."""
    import json

    with suppress(ValueError, RecursionError):
        return not {field, field.partition(".")[0]}.isdisjoint(json.loads(text))
    return True


def is_index(path: Path) -> bool:
    """A pipe can be read only once, so it is never taken for one."""
    return (
        path.is_file()
        and not files.is_stream(path)
        and first_bytes(path).startswith(known.NGIX_MAGIC)
    )


def first_bytes(path: Path) -> bytes:
    return next(files.read_chunks(path, SAMPLE_BYTES), b"")
