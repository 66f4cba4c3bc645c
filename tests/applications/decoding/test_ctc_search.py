"""With no pruning the search equals brute force, however the frames arrive."""

import itertools
import math
import re
from collections import defaultdict

import numpy as np
import pytest
from conftest import FEW_COUNTS, ROOT, expects
from pytest import approx

import ngram_lm
from ngram_lm import Decoder
from ngram_lm.applications.decoding import beam, stream

pytestmark = expects(FEW_COUNTS, "out of vocabulary")

EXACT = {"beam_width": 10**6, "beam_threshold": math.inf}
WORDS = ["a ab b", "ab a ba a", "b b aab", "a ab"]
CHINESE = ["中国 人", "中 国人 人", "人 中国 中"]
UNSPACED = [line.replace(" ", "") for line in CHINESE]
LETTERS = {"<pad>": "", "|": " ", "A": "a", "B": "b", "<unk>": ""}
PIECES = {"▁a": " a", "b": "b", "▁ab": " ab", "▁": " ", "<blk>": ""}
WORDPIECE = {"[PAD]": "", "a": " a", "##b": "b", "ab": " ab", "##a": "a"}
BYTES = {"<blank>": "", "Ġa": " a", "b": "b", "Ã": "\udcc3", "©": "\udca9"}  # The last two make é.
HAN = {"": "", "中": "中", "国": "国", "人": "人"}
# The labels with what each writes, the corpus, its tokenizer, and what the model is of.
PAIRINGS = {
    "letters, words": (LETTERS, WORDS, None, "words"),
    "letters, characters": (LETTERS, WORDS, "chars", "characters"),
    "pieces, words": (PIECES, WORDS, None, "words"),
    "pieces, characters": (PIECES, WORDS, "chars", "characters"),
    "pieces, pieces": (PIECES, ["▁a b ▁ab", "▁ab b ▁ b", "▁a ▁a b"], None, "labels"),
    "wordpiece, words": (WORDPIECE, WORDS, None, "words"),
    "wordpiece, pieces": (WORDPIECE, ["a ##b ab", "ab ##a a ##b ##b"], None, "labels"),
    "bytes, words": (BYTES, ["a abé ab", "aé a abb"], None, "words"),
    "bytes, characters": (BYTES, ["a abé ab", "aé a abb"], "chars", "characters"),
    "bytes, pieces": (BYTES, ["Ġa b Ã © Ġa", "Ġa Ã © b"], None, "labels"),
    "chinese, characters": (HAN, UNSPACED, "chars", "characters"),
    "chinese, words": (HAN, CHINESE, None, "cuts"),
    "chinese pieces, words": (
        {"": "", "中国": "中国", "国": "国", "人": "人"},
        CHINESE,
        None,
        "cuts",
    ),
}


def log_softmax(logits):
    return logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)


def cuts_of(text):
    for marks in itertools.product(["", " "], repeat=max(len(text) - 1, 0)):
        yield "".join(map("".join, zip(text, [*marks, ""]))).split()


def brute_force(decoder, writes, units, logits, hotwords=(), is_closed=False):
    """Each text's score, from all the alignments. Texts that are not UTF-8 are left out."""
    log_probs, names, acoustic = log_softmax(logits), list(writes), defaultdict(float)
    for path in itertools.product(range(len(names)), repeat=len(logits)):
        said = [names[label] for label, _ in itertools.groupby(path) if writes[names[label]]]
        written = "".join(map(writes.get, said)).encode(errors="surrogateescape")
        text = " ".join(written.decode(errors="replace").split())
        prob = math.exp(log_probs[range(len(logits)), path].sum())
        acoustic[text, tuple(said) if units == "labels" else ()] += prob
    model, scores = decoder.model, defaultdict(lambda: -math.inf)
    rate = 10**decoder._objective.trie.log10_unknown
    for (text, said), prob in acoustic.items():
        by_units = {"words": [text.split()], "labels": [said], "cuts": cuts_of(text)}
        for tokens in by_units.get(units, [list(text.replace(" ", "▁"))]):
            unknown = sum(token not in model.vocabulary for token in tokens)
            if "�" in text or (is_closed and unknown):
                continue
            log10_prob = model.score(list(tokens), spell_oov=bool(unknown))
            log10_prob += unknown * math.log10(rate / model.prob("<unk>"))
            words = len(text.split()) if text.isascii() or "é" in text else len(tokens)
            score = (
                math.log(prob) + decoder.alpha * math.log(10) * log10_prob + decoder.beta * words
            )
            for phrase in hotwords:
                pattern = f"(?= {phrase} )" if phrase.isascii() else f"(?={phrase})"
                score += 2 * len(phrase.split()) * len(re.findall(pattern, f" {text} "))
            scores[text] = max(scores[text], score)
    return dict(scores)


def assert_exact(decoder, logits, *arguments, **options):
    expected = brute_force(decoder, *arguments, logits, **options)
    found = {x.text: x.score for x in decoder.nbest(logits, 10**5) if "�" not in x.text}
    assert found == approx(expected, abs=1e-4)
    best = decoder.decode(logits)
    assert "�" in best.text or best.score == approx(max(expected.values()), abs=1e-4)


@pytest.mark.parametrize("is_closed", [False, True])
@pytest.mark.parametrize("pairing", PAIRINGS)
def test_every_pairing_equals_brute_force(pairing, is_closed):
    writes, corpus, tokenizer, units = PAIRINGS[pairing]
    model = ngram_lm.train(corpus, 3, tokenizer=tokenizer)
    decoder = Decoder(
        model, list(writes), alpha=0.8, beta=0.7, closed_vocabulary=is_closed, **EXACT
    )
    logits = np.random.default_rng(len(pairing)).normal(0, 2, (4, len(writes)))
    assert_exact(decoder, logits, writes, units, is_closed=is_closed)


@pytest.mark.parametrize(
    ("pairing", "hotwords"),
    [
        ("letters, words", ["a b", "b", "ab"]),
        ("pieces, pieces", ["abb", "a a"]),
        ("chinese, words", ["中国", "国人", "国"]),
    ],
)
def test_a_hotword_earns_its_bonus_each_time(pairing, hotwords):
    writes, corpus, _, units = PAIRINGS[pairing]
    model = ngram_lm.train([*corpus, *hotwords] if units == "cuts" else corpus, 2)
    decoder = Decoder(model, list(writes), hotwords=hotwords, hotword_weight=2, **EXACT)
    logits = np.random.default_rng(0).normal(0, 2, (4, len(writes)))
    assert_exact(decoder, logits, writes, units, hotwords=hotwords)


def test_a_search_that_outgrows_its_memory(monkeypatch):
    monkeypatch.setattr(stream, "_FIRST_ROOM", 2)
    decoder = Decoder(ngram_lm.train(WORDS, 2), list(LETTERS), **EXACT)
    assert_exact(decoder, np.random.default_rng(1).normal(0, 1, (5, 5)), LETTERS, "words")


@pytest.fixture(scope="module")
def speech():
    with np.load(ROOT / "corpora/speech/logits.npz") as arrays:
        return list(arrays.values())


@pytest.fixture(scope="module")
def decoder(emma):
    model = ngram_lm.train([" ".join(re.findall("[a-z]+", line)) for line in emma], 3)
    return Decoder(model, ROOT / "corpora/speech/vocab.json")


def test_chunks_and_threads_change_nothing(decoder, speech, monkeypatch):
    random = np.random.default_rng(0)
    batch = [*speech[:3], speech[3] / 2, random.normal(0, 2, (60, 32))]
    whole = decoder.decode_batch(batch, threads=1)
    assert decoder.decode_batch(batch, threads=3) == whole
    monkeypatch.setattr(stream, "_FIRST_ROOM", 4)
    for logits, expected in zip(batch, whole):
        for size in 1, 7, 50:
            chunks = decoder.stream()
            for start in range(0, len(logits), size):
                chunks.feed(logits[start : start + size])
                chunks.feed(logits[:0])
                assert size == 1 or chunks.peek().score < math.inf
            assert chunks.finish() == expected


def test_pruning_keeps_the_best_texts(decoder, speech):
    wide = Decoder(decoder.model, decoder.labels, beam_width=2000)
    for logits in speech[:3]:
        found, expected = decoder.nbest(logits, 2), wide.nbest(logits, 2)
        assert [x.text for x in found] == [x.text for x in expected]
        assert [x.score for x in found] == approx([x.score for x in expected], abs=0.3)


def test_equal_masses_do_not_overfill_the_beam(decoder):
    flat = Decoder(decoder.model, decoder.labels, alpha=0, beta=0, beam_width=7).stream()
    flat.feed(np.zeros((50, 32)))
    assert 0 < flat._memory.counters[beam.SIZE] <= 8


def test_an_hour_keeps_only_the_live_prefixes(decoder, speech):
    once, hour = np.concatenate(speech), decoder.stream()
    for _ in range(repeats := 180_000 // len(once)):
        hour.feed(once)
    found = hour.finish()
    assert len(found.words) == approx(repeats * len(decoder.decode(once).words), rel=0.02)
    assert found.words[-1].end > (repeats - 0.1) * len(once)
    assert len(hour._rows) < 5 * len(found.text)


def test_five_thousand_labels():
    poems = (ROOT / "corpora/tang-poems.txt").read_text("utf-8").split()
    labels = sorted({*"".join(poems)})
    labels = ["<blank>", *labels, *map(chr, range(0x3400, 0x3400 + 4999 - len(labels)))]
    text = "".join(poems[:10])
    logits = np.random.default_rng(0).standard_normal((2 * len(text), 5000), np.float32)
    logits[::2, 0] += 12
    logits[range(1, len(logits), 2), list(map(labels.index, text))] += 5
    assert "".join(labels[i] for i in logits[1::2].argmax(1)) != text
    assert Decoder(ngram_lm.train(poems, tokenizer="chars"), labels).decode(logits).text == text


def test_a_call_of_the_kernel_is_short_enough_for_ctrl_c(decoder):
    search = Decoder(decoder.model, decoder.labels, beam_width=1000).stream()
    calls, advance = [], beam.advance
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(beam, "advance", lambda *x: calls.append(advance(*x)) or calls[-1])
        search.feed(np.random.default_rng(0).normal(0, 1, (40, 32)))
    assert max(done for done, _ in calls) <= 16 * 32
