"""One suite for every storage. Each holds one model, and must answer as the naive twin does."""

import json
import math
import pickle
import random
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import naive
import numpy as np
import pytest
from conftest import entries, novel, write
from pytest import approx

import ngram_lm
from ngram_lm import NgramError
from ngram_lm.cli.scoring import score as score_command
from ngram_lm.compat import kenlm
from ngram_lm.information import entropy
from ngram_lm.scoring.scorer import scorer_for
from ngram_lm.text.reading.reader import batches

ORDER = 4
CORPUS = [line.split() for line in novel("emma.txt")[:300]]
UNSEEN = [line.split() for line in novel("persuasion.txt")[:25]]
TEST = [*CORPUS[100:115], *UNSEEN, []]


class Form(NamedTuple):
    layout: str
    build_binary: str | None = None  # Its options.
    error: float = 1e-5  # Of a token's log10 probability.
    has_words: bool = True
    lists_ngrams: bool = True


FORMS = {
    "fast": Form("fast"),
    "compact": Form("compact", error=0.002),
    "arpa": Form("arpa"),
    "probing": Form("kenlm", "probing", lists_ngrams=False),
    "probing without words": Form("kenlm", "-v probing", has_words=False, lists_ngrams=False),
    "trie": Form("kenlm", "trie"),
    "quantised trie": Form("kenlm", "-q 14 -b 14 -a 22 trie", error=0.01),
    "trie without words": Form("kenlm", "-v -a 22 trie", has_words=False),
}


@pytest.fixture(scope="module")
def twin():
    return naive.Naive(CORPUS, ORDER, "modified-kneser-ney")


@pytest.fixture(scope="module", params=FORMS)
def form(request):
    return FORMS[request.param]


@pytest.fixture(scope="module")
def path(form, request, tmp_path_factory):
    folder, trained = tmp_path_factory.mktemp("storage"), ngram_lm.train(CORPUS, ORDER)
    if form.layout in ("fast", "compact"):
        trained.save(folder / "m.nglm", compact=form.layout == "compact")
        return folder / "m.nglm"
    trained.save(folder / "m.arpa")
    if form.build_binary is None:
        return folder / "m.arpa"
    command = [request.getfixturevalue("peers") / "bin/build_binary", *form.build_binary.split()]
    subprocess.run([*command, "m.arpa", "m.bin"], cwd=folder, check=True, capture_output=True)
    return folder / "m.bin"


@pytest.fixture(scope="module")
def model(path):
    return ngram_lm.load(path)


def needs_words(form, call):
    if not form.has_words:
        with pytest.raises(NgramError, match="word"):
            call()
    return form.has_words


def test_what_it_says_of_itself(form, model, path):
    info = model.info()
    assert (info["layout"], info["order"], info["bytes"]) == (
        form.layout,
        ORDER,
        path.stat().st_size,
    )
    assert model.ngrams == ngram_lm.train(CORPUS, ORDER).ngrams


def test_a_sentence_scores_as_the_formulas_say(form, model, twin):
    for words in TEST:
        error = form.error * (len(words) + 1)
        assert model.score(words) == approx(twin.score(words), abs=error)


@pytest.mark.parametrize("bos", [True, False])
@pytest.mark.parametrize("eos", [True, False])
def test_a_batch_a_sentence_and_its_tokens_agree(model, bos, eos):
    lines = list(map(" ".join, TEST))
    batch = model.score_batch(lines, bos, eos)
    assert [model.score(line, bos=bos, eos=eos) for line in lines] == approx(batch)
    sums = [sum(x.log10_prob for x in model.token_scores(line, bos, eos)) for line in lines]
    assert sums == approx(batch)
    assert model.evaluate(lines[:-1], bos=bos, eos=eos).log10_prob == approx(batch[:-1].sum())


def test_one_word_after_a_context(model):
    for words in TEST[:20]:
        line, scores = ["<s>", *words, "</s>"], model.token_scores(words)
        found = [model.prob(line[i], line[:i]) for i in range(1, len(line))]
        assert found == approx([10**score.log10_prob for score in scores])


@pytest.mark.parametrize("bos", [True, False])
def test_states_advance_together(model, bos):
    lines = [words[:6] for words in TEST if len(words) >= 6] * 5  # More than one tile.
    states, totals = model.start(len(lines), bos=bos), 0
    for words in [*zip(*lines), "</s>"]:
        log10_probs, states = model.advance(states, words)
        totals += log10_probs
    assert totals == approx(model.score_batch(lines, bos=bos))
    assert (states == model.start()).all()


def test_the_distribution_is_every_words_probability(form, model):
    if not needs_words(form, model.distribution):
        return
    for context in [
        [],
        ["<s>"],
        ["<s>", *CORPUS[5][:2]],
        CORPUS[7][:5],
        ["of", "zzz"],
        ["zzz", "of"],
    ]:
        probs = model.distribution(context)
        assert probs == approx([model.prob(word, context) for word in model.vocabulary], rel=1e-9)
        assert probs.sum() == approx(1, abs=3 * form.error)
        assert model.predict(context, k=1) == [(model.vocabulary[probs.argmax()], probs.max())]


def test_a_lines_words_add_up_and_a_group_is_its_joined_text(model, path):
    words = UNSEEN[3]
    scores = [score.log10_prob for score in model.word_scores(" ".join(words))]
    assert scores == approx([score.log10_prob for score in model.token_scores(words)])
    write("a.tsv", "item\tword\n" + "".join(f"1\t{word}\n" for word in words))
    options = "a.tsv --field word --group item --no-eos --format jsonl -q -o rows"
    score_command.main([str(path), *options.split()], standalone_mode=False)
    rows = map(json.loads, Path("rows").read_text().splitlines())
    assert [row["log10_prob"] for row in rows] == approx(scores[:-1])


def test_each_tokens_steps_add_up_to_its_score(model):
    for words in TEST[::3]:
        sums = np.zeros(len(words) + 1)
        for step in model.explain(words):
            sums[step.position - 1] += step.log10
        assert sums == approx([score.log10_prob for score in model.token_scores(words)])


def test_each_tokens_entropy_is_that_of_the_distribution(form, model):
    scorer = scorer_for(model.storage)
    if needs_words(form, lambda: scorer.entropies(scorer(next(batches(["a"]))))):
        for words in TEST[:-1:8]:
            rows = [model.distribution(["<s>", *words[:i]]) for i in range(len(words) + 1)]
            expected = [entropy(probs / probs.sum()) for probs in rows]
            assert scorer.entropies(scorer(next(batches([words]))))[1:] == approx(expected)


def test_generated_sentences_use_its_words(form, model):
    if needs_words(form, model.generate):
        words = " ".join(model.generate(sentences=20, seed=1)).split()
        assert len(words) > 100
        assert set(words) <= set(model.vocabulary[3:])


def test_unknown_words_can_be_spelled(form, model):
    if needs_words(form, lambda: model.score("a", spell_oov=True)):
        assert model.score("she was", spell_oov=True) == approx(model.score("she was"))
        costs = [model.score(x, spell_oov=True) - model.score(x) for x in ("lovingly", "qzxjqzxj")]
        assert 0 > costs[0] > costs[1] + 5


def test_it_stands_in_for_kenlm(model, path):
    other = kenlm.Model(path)
    for words in TEST:
        state, found = kenlm.State(), []
        other.BeginSentenceWrite(state)
        for word in [*words, "</s>"]:
            found.append(tuple(other.BaseFullScore(state, word, state)))
        expected = [(approx(x.log10_prob), x.order, x.oov) for x in model.token_scores(words)]
        assert found == expected == list(other.full_scores(" ".join(words)))


def test_its_ngrams_are_listed_or_it_says_why_not(form, model):
    if not (form.lists_ngrams and form.has_words):
        for call in (lambda: model.save("m.arpa"), lambda: model.prune(1e-6)):
            with pytest.raises(NgramError, match="cannot"):
                call()
        return
    found, expected = entries(model), entries(ngram_lm.train(CORPUS, ORDER))
    assert found.keys() == expected.keys()
    del found["<s>",]
    assert max(abs(found[key][0] - expected[key][0]) for key in found) <= form.error
    assert model.info(check=True)["max_normalization_error"] <= 3 * form.error
    assert sum(model.prune(max_ngrams=3000).ngrams) == 3000
    mixed = ngram_lm.mix([model, model], [0.5, 0.5], merge=True)
    assert mixed.score(TEST[0]) == approx(model.score(TEST[0]), abs=len(TEST[0]) * form.error)


def test_it_pickles(model, path):
    for each in (model, ngram_lm.load(path, copy=True)):
        assert pickle.loads(pickle.dumps(each)).score(TEST[0]) == model.score(TEST[0])
    assert len(pickle.dumps(model)) < 5000


def use(model):
    lines = TEST[::8]
    model.score_batch(lines), model.token_scores(lines[0]), model.advance(model.start(), "the")
    model.predict(lines[0][:3]), model.predict("of"), model.generate(seed=0, max_tokens=5)
    model.save("listed.arpa")


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_damage_gives_an_error_or_figures_but_no_crash(form, path, examples):
    if form.layout == "arpa":
        pytest.skip("text has a fuzzer of its own")
    whole, opened = np.fromfile(path, np.uint8), 0
    for seed in range(examples):
        rng, content = random.Random(seed), whole.copy()
        for _ in range(rng.choice([1, 3, 30, 1000])):
            place, size = rng.randrange(1024, len(content)), rng.choice([1, 1, 4, 64])
            patch = rng.choice([rng.randbytes(size), bytes(size), b"\xff" * size])
            content[place : place + size] = list(patch[: len(content) - place])
        Path("damaged").write_bytes(content.data)
        with suppress(NgramError):
            model = ngram_lm.load("damaged", verify=False)
            opened += not math.isnan(model.score("zzz"))
            use(model)
    assert opened >= examples / 5
