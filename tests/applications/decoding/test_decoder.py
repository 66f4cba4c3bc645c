"""The decoder as users meet it: labels, logits, options and the command."""

import json
import math
import os
import pickle
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from conftest import FEW_COUNTS, ROOT, Tensor, cli, expects, write
from pytest import approx
from subword_files import METASPACE, sentencepiece_model, tokenizer_json

import ngram_lm
from ngram_lm import Decoder, NgramError, NgramWarning

pytestmark = expects(FEW_COUNTS, "ARPA cannot store")

SPEECH = ROOT / "corpora/speech"
LABELS = ["", " ", *"abcdefghijklmnopqrstuvwxyz"]


@pytest.fixture(scope="module")
def spoken(emma):
    return [" ".join(re.findall("[a-z]+", line)) for line in emma]


@pytest.fixture(scope="module")
def model(spoken):
    return ngram_lm.train(spoken, 3)


@pytest.fixture(scope="module")
def decoder(model):
    return Decoder(model, LABELS)


def said(labels, names=LABELS, blank=0):
    """Each label for a frame, then a blank. A tuple gives a frame's first and second choice."""
    logits = np.full((2 * len(labels), len(names)), -15.0)
    logits[1::2, blank] = 0
    for frame, choices in enumerate(labels):
        for rank, label in enumerate(choices if isinstance(choices, tuple) else [choices]):
            logits[2 * frame, names.index(label)] = -rank
    return logits


SHE_WAS = [*"she w", ("o", "a"), "s"]


def test_words_have_their_frames(decoder):
    logits = said([*"  she  was "]).repeat(3, axis=0)
    found = decoder.decode(logits)
    assert (found.text, found.words) == ("she was", [("she", 12, 27), ("was", 42, 57)])
    logits[11, LABELS.index("s")] = -3  # A weak early start does not move the word.
    assert decoder.decode(logits).words == found.words
    nothing = decoder.decode(logits[:0])
    assert (nothing.text, nothing.words) == ("", [])
    assert nothing.score == approx(0.6 * math.log(10) * decoder.model.score(""))


def test_chinese_words_have_their_frames():
    names, corpus = [*"中国人", "<blank>"], ["中国 人", "人 中国"]
    logits = said("中国人", names, 3)
    found = Decoder(ngram_lm.train(corpus), names).decode(logits)
    assert (found.text, found.words) == ("中国人", [("中国", 0, 3), ("人", 4, 5)])
    ngram_lm.train(["中国人"], tokenizer="chars", output="m.arpa")
    assert [x.word for x in Decoder("m.arpa", names).decode(logits).words] == [*"中国人"]


@pytest.mark.parametrize("n", [None, 0, 1.5])
def test_nbest_needs_a_count(decoder, n):
    with pytest.raises(NgramError, match="nbest"):
        decoder.nbest(said(SHE_WAS), n)


def test_the_forms_of_logits(decoder):
    logits = said(SHE_WAS)
    expected, before = decoder.decode(logits), logits.copy()
    assert expected.text == "she was"
    forms = [logits.astype(x) for x in (np.float16, np.float32, np.longdouble, ">f4")]
    forms += [logits + 500, logits[None], logits.tolist(), np.asfortranarray(logits)]
    for form in [*forms, Tensor(logits)]:
        assert decoder.decode(form) == expected
    assert decoder.decode(np.where(logits < -9, -np.inf, logits)).text == "she was"
    assert decoder.decode_batch(np.stack([logits, logits])) == [expected] * 2
    assert (logits == before).all()


def with_value(value, columns=3):
    logits = said("she")
    logits[2, columns] = value
    return logits


@pytest.mark.parametrize(
    ("logits", "message"),
    [
        (with_value(np.nan), "frame 2 holds NaN"),
        (with_value(np.inf), "frame 2 holds NaN or"),
        (with_value(-np.inf, slice(None)), "nothing but -inf"),
        (np.exp(said("she")), "hold probabilities"),
        (said("she").T, "transpose"),
        (said("she")[:, 1:], r"not \(frames, 28\)"),
        (said("she")[0], r"the shape \(28,\)"),
        (np.stack([said("she")] * 2), "use decode_batch"),
        ([said("she"), said("a")], "use decode_batch"),
        (said("she").astype(int), "must be floats"),
        ("logits.npy", "must be floats"),
    ],
)
def test_bad_logits(decoder, logits, message):
    with pytest.raises(NgramError, match=message):
        decoder.decode(logits)


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (LABELS[1:], {}, "which one is the blank; .* blank=0, or blank=27 if"),
        (["<pad>", "[PAD]", *LABELS[1:]], {}, "which one is the blank"),
        (["", "~", *LABELS[2:]], {}, "which one separates words"),
        (["", " ", *"абвгд"], {}, "cannot spell 100% of the model's words, such as '"),
        (["", *"中国人"], {"separator": ""}, "cannot spell"),
        ({"": 0, "a": 2}, {}, "no gaps"),
        ([0, 1], {}, "two or more strings"),
        (LABELS, {"blank": 29}, "blank= must be from"),
        (LABELS, {"blank": "<b>"}, "not among the labels"),
        (LABELS, {"separator": "|"}, "not among the labels"),
        (LABELS, {"alpha": math.nan}, "alpha= must be a number"),
        (LABELS, {"beam_width": 0}, "beam_width= must be from 1"),
        (LABELS, {"hotwords": "Zorblax"}, "is a list"),
        (LABELS, {"hotwords": ["R2D2"]}, "no label writes the '2'"),
    ],
)
def test_bad_labels_and_options(model, labels, options, message):
    with pytest.raises(NgramError, match=message):
        Decoder(model, labels, **options)


def test_the_blank_and_the_separator_can_be_named(model):
    names = ["~", *LABELS[2:], "-"]
    logits = said("she~was", names, 27)
    for labels, blank in (names, "-"), (names, -1), (names[:-1], 27):
        assert Decoder(model, labels, blank=blank, separator="~").decode(logits).text == "she was"
    joined = Decoder(model, LABELS[:1] + LABELS[2:], separator="")
    assert [x.word for x in joined.decode(said("shewas", joined.labels)).words] == ["she", "was"]


def test_the_text_has_the_models_case_unless_the_labels_have_both(model, spoken):
    upper = ngram_lm.train([line.upper() for line in spoken[:500]])
    assert Decoder(upper, LABELS).decode(said(SHE_WAS)).text == "SHE WAS"
    both = [*LABELS, "S", "W"]
    found = Decoder(model, both).nbest(said([("S", "s"), *SHE_WAS[1:]], both), 2)
    assert [x.text for x in found] == ["She was", "she was"]
    assert found[0].score - found[1].score == approx(1)
    with pytest.warns(NgramWarning, match="cannot spell"):
        Decoder(ngram_lm.train(["she was well, he was not. She was. He was."]), LABELS)


NAMES = ["<blk>", "|", *LABELS[2:]]


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(dict(sorted((x, i) for i, x in enumerate(NAMES))), indent=1),
        "\ufeff" + json.dumps(NAMES),
        "\n".join(NAMES) + "\n",
        "\ufeff" + "\r\n".join(f"{x} {i}" for i, x in enumerate([*NAMES, "#0", "#1"])),
        "".join(f"{x} {i}\n" for i, x in enumerate(["<blk>", " ", *NAMES[2:]])),
        "\n".join(["[PAD]", " ", *NAMES[2:]]),
    ],
)
def test_files_of_labels(model, content):
    assert Decoder(model, write("labels", content)).decode(said(SHE_WAS)).text == "she was"


@pytest.mark.parametrize("content", [b"", b"\xff\xfe", b'{"a": 0,', b'{"model": {}}', b"\n\x15"])
def test_bad_files_of_labels(model, content):
    with pytest.raises(NgramError, match=r"^labels "):
        Decoder(model, write("labels", content))


@pytest.mark.parametrize("name", ["pieces.model", "tokenizer.json"])
def test_a_tokenizers_file_gives_the_labels(model, spoken, name):
    is_json = name.endswith("json")
    file = write(
        name, tokenizer_json(pre_tokenizer=METASPACE) if is_json else sentencepiece_model()
    )
    of_pieces = ngram_lm.train(spoken[:500], tokenizer=file)
    pieces = [x.token for x in of_pieces.token_scores("she was there", eos=False)]
    for each in model, of_pieces:
        decoder = Decoder(each, file, blank=0)
        found = decoder.decode(said(pieces, decoder.labels))
        assert (found.text, found.words[-1].end) == ("she was there", 2 * len(pieces) - 1)
    with pytest.raises(NgramError, match="pieces that are not the labels"):
        Decoder(of_pieces, LABELS)


def test_unknown_words_and_hotwords(model, decoder):
    unclear = said([*"she met ", ("s", "z"), *"orbla", ("n", "x")])
    assert decoder.decode(said("she met zorblax")).text == "she met zorblax"
    assert "zorblax" not in decoder.decode(unclear).text
    for hotwords, is_closed in (["Zorblax"], False), (["met  Zorblax", ""], True):
        hot = Decoder(model, LABELS, hotwords=hotwords, closed_vocabulary=is_closed)
        assert hot.decode(unclear).text == "she met zorblax"
        assert hot.decode(said("she met her")).score == approx(
            decoder.decode(said("she met her")).score, abs=1e-3
        )


@pytest.mark.parametrize("text", ["she met zorblax today", "she was ver", "qqq"])
def test_a_closed_vocabulary_always_has_a_result(model, text):
    closed = Decoder(model, LABELS, closed_vocabulary=True, beam_width=2)
    for logits in said(text), np.where(said(text) < 0, -np.inf, 0):
        found = closed.decode(logits)
        assert all(word in model.vocabulary for word in found.text.split())
        assert math.isfinite(found.score)


def test_a_model_without_unk_still_spells(spoken):
    closed = ngram_lm.train(spoken, closed_vocabulary=True)
    found = Decoder(closed, LABELS).decode(said("she met zorblax"))
    assert found.text == "she met zorblax"
    assert found.score > -60


def test_tuning_finds_weights_with_fewer_errors(model):
    with np.load(SPEECH / "logits.npz") as arrays:
        batch = list(arrays.values())
    references = [
        x.split(" ", 1)[1].upper() for x in (SPEECH / "text.txt").read_text().splitlines()
    ]
    poor = Decoder(model, SPEECH / "vocab.json", alpha=0, beta=4)
    tuned = poor.tune(batch, references)
    before, after = (
        x.errors([y.text for y in x.decode_batch(batch)], references) for x in (poor, tuned)
    )
    assert after.word_errors < before.word_errors
    assert (poor.alpha, poor.beta) == (0, 4)
    assert pickle.loads(pickle.dumps(tuned)).decode(batch[0]) == tuned.decode(batch[0])
    with pytest.raises(NgramError, match="8 utterances but 7 references"):
        poor.tune(batch, references[1:])


def test_error_rates(decoder):
    # One word is replaced and one added; that is one letter replaced, and two characters added.
    assert decoder.errors(["the bat sat a"], ["The cat  sat"]) == (2, 3, 3, 11)


def test_a_finished_stream_takes_no_more(decoder):
    stream = decoder.stream()
    stream.finish()
    with pytest.raises(NgramError, match="is finished"):
        stream.feed(said("a"))


def test_what_pyctcdecode_saved(spoken):
    write("hub/alphabet.json", json.dumps({"labels": [*LABELS, "⁇", "<s>"], "is_bpe": False}))
    with pytest.raises(NgramError, match="where pyctcdecode saves"):
        Decoder.from_folder("hub")
    settings = {"alpha": 0.5, "beta": 1.5, "unk_score_offset": -10.0, "score_boundary": True}
    write("hub/language_model/attrs.json", json.dumps(settings))
    write("hub/language_model/unigrams.txt", "she\n")
    ngram_lm.train(spoken[:300], output="hub/language_model/3gram.arpa")
    decoder = Decoder.from_folder("hub", beta=2)
    assert (decoder.alpha, decoder.beta) == (0.5, 2)
    assert decoder.decode(said(SHE_WAS, decoder.labels)).text == "she was"


def test_the_command(model):
    model.save("m.nglm"), write("tokens.txt", "\n".join(["~", *LABELS[1:]]))
    np.save("one.npy", said(SHE_WAS)), np.savez("more.npz", two=said("he met zorblax"))
    write("text", "two He met Zorblax there\none she was\n"), write("hot.txt", "Zorblax\n")
    command = "decode", "m.nglm", "one.npy", "more.npz", "--labels", "tokens.txt", "--blank", 0
    done = cli(*command, "--reference", "text", "--tune", "--hotwords", "hot.txt")
    rows = [line.split("\t")[:2] for line in done.stdout.splitlines()]
    assert rows == [["id", "text"], ["one", "she was"], ["two", "he met zorblax"]]
    assert f"--alpha 0.6 --beta 1{os.linesep}" in done.stderr
    assert "word error rate 16.67% (1 of 6), character error rate 22.22% (6 of 27)" in done.stderr
    cli(*command, "--words", "--nbest", 2, "-o", "out.jsonl")
    rows = list(map(json.loads, Path("out.jsonl").read_text().splitlines()))
    assert rows[3] == {"id": "one", "rank": 2, "word": "wos", "start": 8, "end": 13}
    np.save("one.npy", with_value(np.nan))
    assert "one: frame 2 holds NaN" in cli(*command, status=1).stderr
    shutil.copy("text", "one.npy")
    assert "not a whole .npy" in cli(*command, status=1).stderr
