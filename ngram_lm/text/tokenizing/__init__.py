"""From raw text to tokens. A built-in tokenizer is one `Segmenter`, and one line here."""

# They are named, not imported, so that `--help` can list them without loading numpy.
TOKENIZERS = {
    "whitespace": "segmenter.Whitespace",
    "exact": "segmenter.Exact",
    "words": "words.Words",
    "chars": "characters.Characters",
}
# These are made from the bytes of a file, which a model then stores.
FILE_TOKENIZERS = {
    "sentencepiece": "subwords.sentencepiece.SentencePiece",
    "huggingface": "subwords.huggingface.HuggingFace",
}
NORMALIZERS = {"ccnet": "ccnet.normalize"}
