"""The probing files that we write, beside those that `build_binary` makes of the same model."""

import gzip
import subprocess
from pathlib import Path

import naive
import numpy as np
import pytest
from conftest import FEW_COUNTS, cli, expects, write
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from real_kenlm import real_kenlm

import ngram_lm
from ngram_lm import NgramError, NgramWarning
from ngram_lm.runtime.tasks.columns import Allocator
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.storage.kenlm.header import SectionReader, read_header
from ngram_lm.storage.kenlm.probing import ProbingFile
from ngram_lm.storage.saving import saving
from ngram_lm.training.gathering import gather_statistics
from ngram_lm.training.options import TrainOptions
from ngram_lm.training.smoothing import smoother_for
from ngram_lm.training.smoothing.estimation import estimate

pytestmark = expects(FEW_COUNTS, "lacks <s> or </s>", "out of vocabulary")
KINDS = {
    "plain": {"order": 5},
    "pruned": {"order": 4, "prune": "0,0,1"},
    "pruned words": {"prune": "1,1,2", "smoothing": "katz"},
    "no <unk>": {"min_count": 2, "closed_vocabulary": True},
    "<unk> in the text": {"min_count": 3},
    "zeros": {"smoothing": "mle", "order": 2},
    "weights of 1": {"smoothing": "laplace"},
    "no markers": {"bos": False, "eos": False},
}


def build_binary(peers, arpa):
    command = [peers / "bin/build_binary", "-s", arpa, "theirs.bin"]
    subprocess.run(command, check=True, capture_output=True)


def sections(name):
    """The header, the words, and for each order the keys with their values, sorted."""
    cursor = SectionReader(np.fromfile(name, np.uint8), name)
    file = ProbingFile(cursor, header := read_header(cursor))
    orders = [(None, file.unigram_values)]
    for extent in file.extents[1:]:
        slots = file.cells[extent.start : extent.end].reshape(-1, extent.width)
        slots = slots[np.lexsort(slots.T[:2])]
        orders.append((slots[:, :2].tolist(), slots[:, 2:].view(np.float32)))
    return (header, len(cursor.data), file.words.lines), orders


def assert_same_in_kenlm(text, names=("ours.bin", "theirs.bin")):
    """The same scores and matches; and equal states after the same words, so of one length."""
    kenlm, found = real_kenlm(), []
    for model in map(kenlm.Model, names):
        scores, states, numbers = [], [], {}
        for line in text:
            scores += [x for score in model.full_scores(line) for x in score]
            model.BeginSentenceWrite(state := kenlm.State())
            for word in line.split():
                model.BaseScore(state, word, state := kenlm.State())
                states.append(numbers.setdefault(state, len(numbers)))
        found.append((np.array(scores), states))
    assert np.allclose(found[0][0], found[1][0], rtol=0, atol=2e-5)
    assert found[0][1] == found[1][1]


@pytest.mark.parametrize("kind", KINDS)
def test_the_entries_are_those_of_build_binary(kind, peers, emma):
    ngram_lm.train(emma[:400], output="ours.bin", **KINDS[kind]).save("m.arpa")
    build_binary(peers, "m.arpa")
    (start, orders), (their_start, their_orders) = sections("ours.bin"), sections("theirs.bin")
    assert start == their_start
    for (keys, values), (their_keys, their_values) in zip(orders, their_orders):
        assert keys == their_keys
        assert np.allclose(values, their_values, rtol=0, atol=1e-6)
        is_near_0 = (their_values == 0) & (np.arange(values.shape[1]) == 0)  # Its sign is in doubt.
        assert (np.signbit(values) == np.signbit(their_values))[~is_near_0].all()
    assert_same_in_kenlm(emma[350:450])


@pytest.mark.parametrize("name", ["kenlm/test_nounk.arpa", "srilm-katz/republic.pruned.arpa.gz"])
def test_other_toolkits_models(name, peers, foreign):
    data = (foreign / name).read_bytes()
    write("m.arpa", gzip.decompress(data) if name.endswith(".gz") else data)
    (model := ngram_lm.load("m.arpa")).save("ours.bin")
    build_binary(peers, "m.arpa")
    assert_same_in_kenlm(
        [f"{x} zorblax {x}" for x in model.generate(sentences=200, seed=1, max_tokens=20)]
    )


def test_query_and_flashlight_load_it(peers, emma):
    ngram_lm.train(emma[:400], 4).prune(max_ngrams=5000).save("m.arpa")
    cli("convert", "m.arpa", "-o", "ours.binary")
    build_binary(peers, "m.arpa")
    text, names = "\n".join([*emma[350:450], ""]).encode(), ("ours.binary", "theirs.bin")
    ours, theirs = (
        subprocess.run([peers / "bin/query", x], input=text, capture_output=True, check=True).stdout
        for x in names
    )
    assert ours.partition(b"Name:")[0] == theirs.partition(b"Name:")[0]
    decoder = pytest.importorskip("flashlight.lib.text.decoder.kenlm")
    words = " ".join(emma[390:410]).split()
    lexicon = pytest.importorskip("flashlight.lib.text.dictionary").Dictionary(sorted({*words}))

    def scores(model):
        state = model.start(False)
        for word in words:
            state, score = model.score(state, lexicon.get_index(word))
            yield score, model.finish(state)[1]

    ours, theirs = (list(scores(decoder.KenLM(x, lexicon))) for x in names)
    assert ours == theirs


@given(naive.corpora, st.integers(1, 5), st.sampled_from(list(KINDS)), st.integers(2, 40))
@expects("drops every word")
def test_any_model_scores_the_same_and_any_way_gives_the_same_bytes(corpus, order, kind, part):
    corpus = [*corpus, *[["a", "b"]] * 3]
    options = KINDS[kind] | {"order": max(order, 3 * ("prune" in KINDS[kind]))}
    (model := ngram_lm.train(corpus, **options, output="trained.bin")).save("saved.klm")
    Path("spill").mkdir(exist_ok=True)
    workspace = Workspace(allocator=Allocator("spill"), block=7, part=part)
    chosen = TrainOptions.of(**options)
    statistics = gather_statistics(chosen, corpus, workspace)
    with saving("sliced.bin", workspace) as save:
        save(estimate(smoother_for(chosen.smoothing), statistics, keep_suffixes=True))
    assert len({Path(x).read_bytes() for x in ("trained.bin", "saved.klm", "sliced.bin")}) == 1
    text = [*corpus, ["b", "z", "a", "a"]]
    expected = model.score_batch(text)
    found = ngram_lm.load("trained.bin").score_batch(text)
    assert np.where(found < -98, -np.inf, found) == approx(expected, abs=1e-4)


def test_the_commands_and_their_names(tiny):
    cli("train", "t.txt", "-n", 2, "-o", "a.arpa.bin")
    cli("mix", "t.nglm", "t.nglm", "--weights", "0.5,0.5", "-o", "b.binary")
    cli("prune", "t.nglm", "--threshold", 0, "-o", "c.KLM")
    tiny.save("d.lm"), tiny.save("e.lm.gz")
    for name in ("a.arpa.bin", "b.binary", "c.KLM", "d.lm", "e.lm.gz"):
        model = ngram_lm.load(name)
        assert model.info()["layout"] == ("arpa" if ".lm" in name else "kenlm")
        assert model.score("a z") == approx(-2.045757, abs=1e-5)


def test_what_the_format_cannot_hold(tiny):
    for keywords, cause in [({"compact": True}, "layout of .nglm"), ({"cache": True}, "ensemble")]:
        with pytest.raises(NgramError, match=cause):
            ngram_lm.train("t.txt", output="m.bin", **keywords)
    with pytest.raises(NgramError, match="name ends in"):
        tiny.save("m.bin.gz")
    assert not list(Path().glob("*m.bin*"))
    for keywords, cause in [
        ({"lowercase": True}, "KenLM's binary format cannot store"),
        ({"order": 7}, "KENLM_MAX_ORDER"),
        ({"eos": False}, "lacks <s> or </s>"),
    ]:
        with pytest.warns(NgramWarning, match=cause):
            ngram_lm.train("t.txt", output="m.bin", **keywords)
