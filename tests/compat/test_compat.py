import copy
import pickle
from pathlib import Path

import pytest
from pytest import approx
from real_kenlm import real_kenlm

import ngram_lm
from ngram_lm.compat import kenlm as ours

ODD = [
    "",
    "looking on a little more loin",
    "also would consider higher to look good unknown the screening foo bar baz",
    "a <s> . </s> <unk> on",
    " a\tlittle\nmore\u00a0. ",
]


def walk(package, model, sentence, bos):
    states, scores = [package.State()], []
    (model.BeginSentenceWrite if bos else model.NullContextWrite)(states[0])
    for word in [*sentence.split(), "</s>"]:
        states.append(package.State())
        full = model.BaseFullScore(states[-2], word, states[-1])
        assert model.BaseScore(states[-2], word, package.State()) == full.log_prob
        scores.append((full.log_prob, full.ngram_length, full.oov))
    return scores, states


def test_on_its_own(tiny):
    model = pickle.loads(pickle.dumps(ours.LanguageModel("t.nglm", ours.Config())))
    assert (model.order, model.path) == (2, bytes(Path("t.nglm").resolve()))
    assert model.score(b"a z") == tiny.score("a z")
    assert model.perplexity("a z") == approx(tiny.evaluate(["a z"]).perplexity)
    assert [word in model for word in ("a", b"a", "<s>", "<unk>", "z")] == [True] * 3 + [False] * 2
    scores, states = walk(ours, model, "a b a", True)
    assert scores == list(model.full_scores("a b a"))
    assert states[1] == states[3] == copy.copy(states[1]) != states[2]
    assert len({*states[1:4]}) == 2
    assert (states[1] < states[2]) != (states[2] < states[1])
    with pytest.raises(OSError, match="missing"):
        ours.Model("missing.arpa")


@pytest.mark.parametrize("name", ["test.arpa", "test_nounk.arpa", "trained"])
def test_call_for_call(name, foreign, emma, persuasion):
    theirs = real_kenlm()
    path, is_complete = str(foreign / "kenlm" / name), name == "trained"
    if is_complete:
        ngram_lm.train(emma[:2000], 5, output=(path := "m.arpa"))
    real, model = theirs.Model(path), ours.Model(path)
    assert (model.order, model.path) == (real.order, real.path)

    def assert_same(found, expected):
        for (log10_prob, length, oov), other in zip(found, expected, strict=True):
            assert (log10_prob, oov) == (approx(other[0], abs=1e-4), other[2])
            assert length == other[1] if is_complete else length <= other[1]

    for sentence in ODD + persuasion[:60] + emma[:20]:
        assert model.perplexity(sentence) == approx(real.perplexity(sentence), rel=1e-3)
        assert [word in model for word in sentence.split()] == [
            word in real for word in sentence.split()
        ]
        for bos in (True, False):
            for eos in (True, False):
                assert model.score(sentence, bos, eos) == approx(
                    real.score(sentence, bos, eos), abs=1e-3, rel=1e-6
                )
                assert_same(
                    model.full_scores(sentence, bos, eos), real.full_scores(sentence, bos, eos)
                )
            (scores, states), (real_scores, real_states) = (
                walk(ours, model, sentence, bos),
                walk(theirs, real, sentence, bos),
            )
            assert_same(scores, real_scores)
            if is_complete:
                assert list(map(states.index, states)) == list(map(real_states.index, real_states))
