"""Whether the normalisers and pre-tokenizers of a `tokenizer.json` surely cut text at spaces."""

from collections.abc import Callable, Iterator
from typing import Any

from ngram_lm.text.tokenizing.subwords.pieces import SPACE_MARK

Step = dict[str, Any]  # As the file describes it.

_DROPPING_SPACES = {"Whitespace", "WhitespaceSplit", "BertPreTokenizer"}
_CUTTING_PATTERNS = {  # Those of GPT-2, of GPT-4 and Llama 3, and of Qwen.
    r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+",
    *(
        r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}"
        + digits
        + r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
        for digits in ("{1,3}", "")
    ),
}
# Steps that leave spaces as they are, and whose work on a word does not depend on other words.
_LOCAL = {
    *("NFC", "NFD", "NFKC", "NFKD", "Lowercase", "StripAccents", "Nmt", "Precompiled", "Strip"),
    *("Prepend", "PrefixSpace", "Digits", "Punctuation"),
}


def steps_of(settings: dict[str, Any]) -> list[Step]:
    stages = "normalizer", "piece_normalizer", "pre_tokenizer"
    return [step for stage in stages for step in _flattened(settings.get(stage))]


def cuts_at_spaces(steps: list[Step], model_cuts_at_marks: Callable[[], bool]) -> bool:
    """Follows the space after a word through the steps, until one cuts there.

    What comes after that sees one word at a time, and may do anything.
    """
    forms, has_added_spaces = {" "}, False  # What the space may have become.
    for step in steps:
        kind = step.get("type")
        if forms <= _cut_at(step):
            return kind in _DROPPING_SPACES or not has_added_spaces
        if kind == "BertNormalizer":  # It puts spaces round Chinese characters.
            has_added_spaces = True
        elif kind == "Metaspace" and step.get("replacement") == SPACE_MARK:
            forms = {SPACE_MARK}
        elif kind == "Replace" and step["content"] in (" ", SPACE_MARK):
            if _pattern(step) not in (" ", " {2,}"):
                return False
            forms = (forms - {_pattern(step)}) | {step["content"]}
        elif kind not in _LOCAL or step.get("behavior", "Isolated") != "Isolated":
            return False
    return forms == {SPACE_MARK} and not has_added_spaces and model_cuts_at_marks()


def _cut_at(step: Step) -> set[str | None]:
    """The characters before which a step always cuts."""
    kind, behavior = step.get("type"), step.get("behavior", "Isolated")
    if kind == "Split" and not step.get("invert"):
        if behavior == "MergedWithNext":
            return {_pattern(step)}
        cuts = _pattern(step) in _CUTTING_PATTERNS and behavior == "Isolated"
    elif kind == "Metaspace":  # As a piece normaliser, it has `prepend` and does not cut.
        cuts = "prepend" not in step and step.get("split", True)
        return {" ", step.get("replacement")} if cuts else set()
    else:
        has_regex = kind == "ByteLevel" and step.get("use_regex", "trim_offsets" in step)
        cuts = has_regex or kind in _DROPPING_SPACES
    return {" "} if cuts else set()


def _flattened(step: Step | None) -> Iterator[Step]:
    if step and step.get("type") == "Sequence":
        for inner in step.get("normalizers") or step.get("pretokenizers") or []:
            yield from _flattened(inner)
    elif step:
        yield step


def _pattern(step: Step) -> str | None:
    pattern = next(iter(step.get("pattern", {}).values()), None)
    return pattern["pattern"] if isinstance(pattern, dict) else pattern
