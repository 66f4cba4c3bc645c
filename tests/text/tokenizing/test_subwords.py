"""Subword tokenizers against their libraries, and `normalize="ccnet"` against CCNet."""

import json
import pickle
import re
import shlex
import sys
from functools import partial
from pathlib import Path

import pytest
from conftest import FEW_COUNTS, ROOT, cli, expects, write
from hypothesis import given, settings
from hypothesis import strategies as st
from subword_files import (
    BERT,
    METASPACE,
    PROSE,
    sentencepiece_model,
    tokenizer_json,
    wordpiece_json,
)

import ngram_lm
from ngram_lm import NgramError, NgramWarning
from ngram_lm.text.tokenizing.subwords import cache, pieces
from ngram_lm.text.tokenizing.tokenizer import Tokenizer

sentencepiece = pytest.importorskip("sentencepiece")
tokenizers = pytest.importorskip("tokenizers")

PARTS = [
    *(
        "the",
        "Emma",
        "was",
        "n't",
        "'s",
        "000",
        "...",
        "é",
        "e\u0301",
        "Σ",
        "да",
        "你好",
        "，",
        "😀",
    ),
    *("<s>", "</s>", "<unk>", "<mask>", "▁", "\t", "\xa0", "\u200b", "\u3000", "\x1c", "\u0301"),
    *("ﾞ", "¨", "  ", *" " * 12),
]
odd_lines = st.lists(st.lists(st.sampled_from(PARTS), max_size=12).map("".join), max_size=12)

SENTENCEPIECE = {
    "unigram": {},
    "bpe": {"model_type": "bpe"},
    "llama": {
        "model_type": "bpe",
        "byte_fallback": True,
        "normalization_rule_name": "identity",
        "remove_extra_whitespaces": False,
    },
    "no prefix": {"add_dummy_prefix": False, "user_defined_symbols": ["\t", "<mask>"]},
    "across words": {"split_by_whitespace": False},
    "suffix": {"treat_whitespace_as_suffix": True},
    "whole words": {"model_type": "word"},
}
GPT4 = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
SPACES_AS_MARKS = {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}
ONE_SPACE = {"type": "Replace", "pattern": {"Regex": " {2,}"}, "content": " "}


def split_at(pattern):
    return {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False}


WHOLE_SENTENCES = {
    "type": "Sequence",
    "normalizers": [{"type": "Prepend", "prepend": "▁"}, SPACES_AS_MARKS],
}
JSON = {
    "metaspace": {"normalizer": {"type": "NFKC"}, "pre_tokenizer": METASPACE, "decoder": METASPACE},
    "whole sentences": {"normalizer": WHOLE_SENTENCES, "byte_fallback": True},
    "drops characters": {"normalizer": WHOLE_SENTENCES, "unknown": None},
    "pieces with spaces": {"pre_tokenizer": split_at(GPT4)},
    "threes": {"pre_tokenizer": split_at(".{1,3}")},
    "spaces round Chinese": {
        "normalizer": {"type": "Sequence", "normalizers": [BERT, ONE_SPACE]},
        "pre_tokenizer": METASPACE,
    },
    "no spaces left to cut at": {
        "normalizer": SPACES_AS_MARKS,
        "pre_tokenizer": {"type": "WhitespaceSplit"},
    },
}
NOT_WORD_BY_WORD = {
    *("across words", "suffix", "threes", "whole words", "drops characters"),
    *("spaces round Chinese", "no spaces left to cut at"),
}
HUB = "google-t5/t5-small", "openai-community/gpt2", "google-bert/bert-base-uncased"


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tokenizers")
    made = {name: sentencepiece_model(**options) for name, options in SENTENCEPIECE.items()}
    made |= {name: tokenizer_json(**steps) for name, steps in JSON.items()}
    return {name: write(folder / name, content) for name, content in made.items()}


@pytest.fixture(scope="session", params=[*SENTENCEPIECE, *JSON, *HUB])
def file(request, files):
    if request.param in files:
        return files[request.param]
    request.getfixturevalue("peers")
    hub = pytest.importorskip("huggingface_hub")
    return Path(hub.hf_hub_download(request.param, "tokenizer.json"))


@pytest.fixture(scope="session")
def encode(file):
    if file.name in SENTENCEPIECE:
        return sentencepiece.SentencePieceProcessor(str(file)).encode_as_pieces
    library = tokenizers.Tokenizer.from_file(str(file))
    if not hasattr(library, "compile"):
        # Its `tokens` would also show the spaces that an added token swallows.
        encode = partial(library.encode, add_special_tokens=False)
        return lambda text: list(map(library.id_to_token, encode(text).ids))
    compiled = library.compile()
    return lambda text: compiled.tokenize(text, add_special_tokens=False)


@pytest.fixture(scope="session")
def model(file):
    return ngram_lm.train(PROSE, 2, tokenizer=file)


@pytest.fixture(autouse=True)
def short_texts_use_the_cache(monkeypatch):
    monkeypatch.setattr(pieces, "_LEAST_CACHED", 100)


def pieces_by_line(tokenizer, lines):
    rows = tokenizer("".join(f"{line}\n" for line in lines).encode()).split(b"\n")[:-1]
    return [[tokenizer.segmenter.written(x.decode()) for x in row.split()] for row in rows]


def assert_same_pieces(model, found, expected):
    """The library's unknown piece is shown as the text that it covers."""
    assert len(found) == len(expected)
    for own, theirs in zip(found, expected):
        assert own == theirs or (theirs in ("<unk>", "[UNK]") and own not in model.vocabulary[3:])


@given(lines=odd_lines)
def test_the_pieces_are_the_librarys(model, encode, lines):
    lines = [PROSE[3], " a d   d  d", "。 ", "你好 ", "a 。  b", *lines]
    for found, line in zip(pieces_by_line(model.tokenizer, lines), lines, strict=True):
        assert_same_pieces(model, found, encode(line))


@expects("out of vocabulary")
def test_a_sentence_keeps_pieces_that_hold_spaces_or_look_like_markers(model, encode):
    sentence = "<s> the  \tthe\0 </s> 你好 😀</s>"
    scores = model.token_scores(sentence)
    assert_same_pieces(model, [score.token for score in scores], [*encode(sentence), "</s>"])
    assert model.score_batch([sentence] * 200)[-1] == pytest.approx(model.score(sentence))


def test_words_are_encoded_once_only_where_that_is_exact(file, model, monkeypatch):
    segmenter, asked = model.tokenizer.segmenter, []
    encode = segmenter.encode
    monkeypatch.setattr(segmenter, "encode", lambda texts: asked.extend(texts) or encode(texts))
    for _ in range(2):
        asked.clear()
        model.score_batch(["she was the mistress of his house"] * 100)
    assert bool(asked) == (file.name in NOT_WORD_BY_WORD)


def test_a_unigram_model_rounds_as_it_does_in_a_long_text(files):
    """After many words, the library's sums are too coarse to tell some paths apart."""
    text = (ROOT / "corpora" / "persuasion.txt").read_text(encoding="utf-8").replace("\n", " ")
    encode = sentencepiece.SentencePieceProcessor(str(files["unigram"])).encode_as_pieces
    words = text.split()
    lines = [" ".join(words[:size]) for size in (200, 2000, 20_000)] + [
        " ".join(words[20_000:60_000])
    ]
    expected = list(map(encode, lines))
    assert pieces_by_line(Tokenizer.named(files["unigram"]), lines) == expected
    alone = {word: encode(word) for word in set(words)}
    assert expected != [[x for word in line.split() for x in alone[word]] for line in lines]


def test_a_full_cache_is_replaced(files, monkeypatch):
    tokenizer = Tokenizer.named(files["bpe"])
    expected = pieces_by_line(tokenizer, PROSE)
    monkeypatch.setattr(cache, "_MAX_WORDS", 10)
    assert pieces_by_line(tokenizer, PROSE[:20]) == expected[:20]
    assert len(tokenizer.segmenter._last_cache._lexicon) < 1000


@settings(max_examples=settings().max_examples // 4)
@given(lines=odd_lines)
def test_a_lines_words_add_up_to_its_score(model, lines):
    for line in lines[:2]:
        scores = model.word_scores(line)
        assert sum(score.log10_prob for score in scores) == pytest.approx(model.score(line))
        assert all(line[score.start : score.end] == score.word for score in scores[:-1])


def test_each_written_word_has_its_own_pieces(file, model, encode):
    if file.name in (
        "across words",
        "threes",
        "whole words",
        "drops characters",
        "no spaces left to cut at",
    ):
        pytest.skip("a piece may be part of two words")
    line = "Emma  Woodhouse, naïve\xa0and 😀 rich, didn’t go."
    words, tokens = model.word_scores(line, eos=False), model.token_scores(line, eos=False)
    assert [word.word for word in words] == line.split()
    for i, word in enumerate(words):
        so_far = sum(token.log10_prob for token in tokens[: len(encode(line[: word.end]))])
        if file.name != "suffix":
            assert sum(each.log10_prob for each in words[: i + 1]) == pytest.approx(so_far)


@expects(FEW_COUNTS)
def test_without_spaces_a_word_is_a_piece(peers):
    hub = pytest.importorskip("huggingface_hub")
    for name, expected in zip(HUB, ["我们 Anne 的朋友 , 好", *["我 们 Anne 的 朋 友 , 好"] * 2]):
        model = ngram_lm.train(["a"], tokenizer=hub.hf_hub_download(name, "tokenizer.json"))
        assert [
            x.word for x in model.word_scores("我们Anne的朋友,好", eos=False)
        ] == expected.split()


def test_the_unknown_piece_is_the_unknown_word_and_its_text_is_spelled():
    model = ngram_lm.train(PROSE, 2, tokenizer=write("t.json", wordpiece_json()))
    scores = model.token_scores("ᚠᚢᚦ Emmas 🤖x 你好", eos=False)
    assert [score.token for score in scores] == ["ᚠᚢᚦ", "emma", "##s", "🤖x", "你", "好"]
    assert [score.oov for score in scores] == [True, False, False, True, True, True]
    assert "[UNK]" not in model.vocabulary
    assert model.score("ᚠ" * 20, spell_oov=True) < model.score("ᚠ", spell_oov=True) - 20


@expects("out of vocabulary")
def test_both_files_of_a_unigram_tokenizer_give_one_figure(peers):
    hub = pytest.importorskip("huggingface_hub")
    poems = (ROOT / "corpora" / "tang-poems.txt").read_text(encoding="utf-8").split("\n")[:200]
    files = (hub.hf_hub_download(HUB[0], name) for name in ("tokenizer.json", "spiece.model"))
    models = [ngram_lm.train(PROSE, 2, tokenizer=file) for file in files]
    ours, theirs = (model.evaluate(poems, spell_oov=True) for model in models)
    assert (ours.tokens, ours.oov) == (theirs.tokens, theirs.oov)
    assert ours.bits_per_byte == pytest.approx(theirs.bits_per_byte, rel=0.01)


def test_the_unknown_word_has_its_probability(model):
    assert model.prob("<unk>", "Emma") == pytest.approx(model.distribution("Emma")[0])


def test_a_file_for_another_version_of_the_library_names_that_version():
    bytes_step = {"type": "ByteLevel", "add_prefix_space": True, "trim_offsets": True}
    steps = [{"type": "Digits", "individual_digits": True}, bytes_step]
    content = tokenizer_json(pre_tokenizer={"type": "Sequence", "pretokenizers": steps})
    wanted = "tokenizers>=0.20,<1"
    if tokenizers.__version__ < "1":
        content, wanted = content.replace(b'"1.0"', b'"2.0"', 1), "tokenizers>=1"
    with pytest.raises(NgramError, match=f"pip install '{wanted}'"):
        ngram_lm.train(["a"], tokenizer=write("t.json", content))


@expects("ARPA cannot store")
def test_the_options_to_repeat_can_be_pasted(files):
    own = write("tok/my tok;x.model", files["bpe"].read_bytes())
    done = cli("train", write("t.txt", "\n".join(PROSE)), "--tokenizer", own, "-o", "m.arpa")
    flags = re.search("repeat (.*) to use", done.stderr)[1]
    assert shlex.split(flags) == ["--tokenizer", str(own)]


@expects(FEW_COUNTS)
def test_the_vocabulary_is_all_the_pieces_unless_it_is_limited(files):
    library = sentencepiece.SentencePieceProcessor(str(files["bpe"]))
    model = ngram_lm.train(["Emma was 你好"], tokenizer=files["bpe"])
    assert set(model.vocabulary) == set(map(library.id_to_piece, range(500)))
    listed = ngram_lm.train(["Emma was"], tokenizer=files["bpe"], vocab=["▁Emma"])
    assert listed.vocabulary[3:] == ["▁Emma"]


@expects(FEW_COUNTS)
@pytest.mark.parametrize("name", ["unigram", "metaspace"])
def test_a_model_carries_its_tokenizer(files, name):
    own = write("own.bin", files[name].read_bytes())
    model = ngram_lm.train(PROSE, tokenizer=own, normalize="ccnet", output="m.nglm")
    with pytest.warns(NgramWarning, match='repeat .*own.bin.*normalize="ccnet"'):
        model.save("m.arpa")
    own.unlink()
    others = (
        ngram_lm.load("m.nglm"),
        pickle.loads(pickle.dumps(model)),
        ngram_lm.load("m.arpa", tokenizer=files[name], normalize="ccnet"),
    )
    for other in others:
        assert other.score("Émma was 21.") == pytest.approx(model.score("emma was 00."))
        assert other.evaluate(PROSE[:9]).signature == model.evaluate(PROSE[:9]).signature
    assert ngram_lm.load("m.nglm", normalize="none").score("Emma") != model.score("Emma")
    assert len(json.dumps(model.info())) < 1000


@pytest.mark.parametrize("name", ["unigram", "metaspace"])
def test_generated_text_is_decoded(files, name):
    model = ngram_lm.train(["Emma was the best."], 9, "mle", tokenizer=files[name])
    assert model.generate("Emma was", seed=0) == model.generate(seed=0) == "Emma was the best."


def test_the_command_line_takes_a_file(files):
    options = "--tokenizer", files["bpe"], "--normalize", "ccnet"
    cli("train", write("t.txt", "\n".join(PROSE)), "-o", "m.nglm", *options)
    rows = cli("score", "m.nglm", "--tokens", stdin="The\n").stdout.splitlines()
    assert [row.split("\t")[2] for row in rows] == ["token", "▁the", "</s>"]


def test_the_tokenizers_file_is_an_input(files, tiny):
    own = write("own.model", files["bpe"].read_bytes())
    done = cli("score", "t.nglm", "t.txt", "--tokenizer", own, "-o", own, status=1)
    assert "also an input" in done.stderr


@expects(FEW_COUNTS)
def test_a_long_text_of_distinct_characters_by_word(files):
    model = ngram_lm.train(PROSE, 1, tokenizer=files["llama"])
    text = "".join(map(chr, range(0x4E00, 0x9000)))
    assert [score.word for score in model.word_scores(text, eos=False)] == list(text)


@pytest.mark.parametrize("content", [b"", b"some text\n", b'{"model": 3}', b'{"a'])
def test_another_kind_of_file_is_refused(content):
    with pytest.raises(NgramError, match=r"other\.bin is"):
        ngram_lm.train(["a"], tokenizer=write("other.bin", content))


def test_a_missing_library_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "sentencepiece", None)
    with pytest.raises(NgramError, match="pip install sentencepiece"):
        ngram_lm.train(["a"], tokenizer=write("new.model", b"\n"))


def test_ccnet_normalizes_a_record_into_one_sentence():
    tokenizer = Tokenizer("exact", normalize="ccnet")
    text = " Crème BRÛLÉE—１9 «İΣ»\rnext\tone…\u3000\n\n"
    assert tokenizer(text.encode()).decode() == 'creme brulee - 00 "iς"nextone...\n\n'


@pytest.fixture(scope="session")
def ccnet(peers):
    return pytest.importorskip("cc_net.text_normalizer")


def test_characters_are_normalized_as_by_ccnet(ccnet):
    codes = [*range(11, 0x4E10), *range(0xA000, 0xAC10), *range(0xF900, 0x12000)]
    lines = [f"{chr(code)}AΣ{chr(code)} b{chr(code)}" for code in codes]
    found = Tokenizer("exact", normalize="ccnet")("\n".join([*lines, ""]).encode())
    assert found.decode().split("\n")[:-1] == list(map(ccnet.normalize, lines))


@expects("ARPA cannot store")
def test_perplexities_equal_those_of_ccnet(ccnet):
    kenlm = pytest.importorskip("kenlm")
    poems = (ROOT / "corpora" / "tang-poems.txt").read_text(encoding="utf-8").split("\n")
    documents = [
        *("\n".join(PROSE[i : i + 5]) for i in range(0, 100, 5)),
        "\n".join(poems[:9]),
        " Ça coûte 1 234,50 €…\r\n«Déjà»\tvu — ΟΔΟΣ <s> </s> ",
        "Ёлка стои́т。\n\nمَرْحَبًا ١٢٣، वह आया। 한국어 😀",
    ]
    file = write("sp.model", sentencepiece_model())
    library = sentencepiece.SentencePieceProcessor(str(file))
    lines = [" ".join(library.encode_as_pieces(ccnet.normalize(text))) for text in documents]
    ngram_lm.train(lines[::2], 3, tokenizer="exact", output="m.arpa")
    peer = kenlm.Model("m.arpa")
    expected = [10 ** (-peer.score(line) / (len(line.split()) + 1)) for line in lines]

    model = ngram_lm.load("m.arpa", tokenizer=file, normalize="ccnet")
    assert model.score_documents(documents)["perplexity"] == pytest.approx(expected, rel=1e-4)
    totals = pytest.approx(list(map(peer.score, lines)), rel=1e-5)
    assert model.score_batch(documents) == totals
    assert list(map(model.score, documents)) == totals
