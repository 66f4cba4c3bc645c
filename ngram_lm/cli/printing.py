"""Prints results that are not tables."""

from typing import Any

from ngram_lm.text.reading.files import STANDARD_STREAM
from ngram_lm.text.writing.output import writing


def print_text(text: str) -> None:
    with writing(STANDARD_STREAM) as file:
        file.write(f"{text}\n".encode(errors="surrogateescape"))


def print_json(value: Any) -> None:
    """Strict JSON: a number that is infinite or undefined becomes null."""
    import orjson

    print_text(orjson.dumps(value).decode())


def print_fields(fields: dict[str, Any]) -> None:
    width = max(map(len, fields))
    print_text("\n".join(f"{name:<{width}}  {value}" for name, value in fields.items()))
