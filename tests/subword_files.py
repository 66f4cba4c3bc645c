"""Makes small subword tokenizers, as the bytes of their files."""

import io
import json

import sentencepiece
from conftest import ROOT

PROSE = (ROOT / "corpora" / "emma.txt").read_text(encoding="utf-8").split("\n")[:150]
METASPACE = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always", "split": True}
BERT = {"type": "BertNormalizer", "strip_accents": None, "lowercase": False} | dict.fromkeys(
    ["clean_text", "handle_chinese_chars"], True
)


def sentencepiece_model(**options):
    file = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(PROSE),
        model_writer=file,
        vocab_size=500,
        num_threads=1,
        minloglevel=2,
        **options,
    )
    return file.getvalue()


def tokenizer_json(unknown="<unk>", byte_fallback=False, **steps):
    merges = [
        ("t", "h"),
        ("th", "e"),
        ("▁", "the"),
        (" ", "the"),
        (" ", " "),
        ("a", "s"),
        ("▁", "▁"),
    ]
    special = ["<unk>", "<s>", "</s>", "<mask>"]
    listed = [*special, *sorted(set("▁\t".join(PROSE))), *map("".join, merges)]
    listed += [f"<0x{byte:02X}>" for byte in range(256)] * byte_fallback
    added = [
        {"id": i, "content": token, "special": True, "normalized": False, "single_word": False}
        | dict.fromkeys(["lstrip", "rstrip"], token == "<mask>")
        for i, token in enumerate(special)
    ]
    vocab = {piece: i for i, piece in enumerate(listed)}
    model = {"type": "BPE", "vocab": vocab, "merges": merges, "unk_token": unknown}
    model["byte_fallback"] = byte_fallback
    return json.dumps({"version": "1.0", "added_tokens": added, "model": model, **steps}).encode()


def wordpiece_json():
    listed = ["[UNK]", *sorted(set(" ".join(PROSE).lower().split())), "##s"]
    model = {"type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##"}
    model |= {"max_input_chars_per_word": 100, "vocab": {x: i for i, x in enumerate(listed)}}
    steps = {"normalizer": BERT | {"lowercase": True}, "pre_tokenizer": {"type": "WhitespaceSplit"}}
    return json.dumps({"version": "1.0", "model": model, **steps}).encode()
